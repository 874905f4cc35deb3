package generator

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"

	"github.com/pibridge/pibridge/bridge-runtime/home"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/templates"
)

// agentsFile is the extension that is added to a session with a gateway.
const agentsFile = "agents.mjs"

// cachedExtension returns a folder in the user's cache that holds an extension
// with no locked servers, and agentsFile. Its name follows its content, and each
// file appears whole, so any number of sessions and pibridge versions can share it.
func cachedExtension() (string, error) {
	cache, err := home.Cache()
	if err != nil {
		return "", err
	}
	agents := module(templates.Agents())
	content := fnv.New64a()
	fmt.Fprint(content, templates.Extension(), string(agents), packageJSON, declarationsVersion)
	dir := filepath.Join(cache, fmt.Sprintf("extension-%x", content.Sum64()))
	if isWhole(dir) {
		return dir, nil
	}

	files, err := Render(schema.Surface{}, nil)
	if err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(cache, "staging-")
	if err != nil {
		return "", fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that you can write to", err)
	}
	defer os.RemoveAll(staging) //nolint:errcheck // it is temporary
	files.content[agentsFile] = agents
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	for _, name := range cachedFiles() {
		staged := filepath.Join(staging, name)
		if err := errors.Join(os.WriteFile(staged, files.content[name], 0o600), os.Rename(staged, filepath.Join(dir, name))); err != nil {
			return "", err
		}
	}
	return dir, nil
}

func cachedFiles() []string {
	return []string{schema.LockFile, declarationsFile, "extension.mjs", "package.json", agentsFile}
}

// isWhole guards against cache cleaners, which remove files one by one.
func isWhole(dir string) bool {
	for _, name := range cachedFiles() {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			return false
		}
	}
	return true
}
