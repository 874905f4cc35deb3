package generator

import (
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/relay"
	"github.com/pibridge/pibridge/schema"
)

// describe returns the shim's hello, less the extension, and the config that it
// will come to. So a bad config is refused before pi starts.
func (s *Session) describe() (hello relay.Hello, loaded config.Config, err error) {
	hello = relay.Hello{Protocol: relay.Protocol, Cwd: s.Dir, Config: s.Config}
	if s.Extension != "" {
		if hello.Recorded, err = Recorded(s.Extension); err != nil {
			return hello, loaded, err
		}
	}
	for _, file := range s.Files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(s.Dir, file)
		}
		hello.Files = append(hello.Files, file)
	}
	if len(s.Entries) > 0 {
		hello.Injected = config.Encode(s.Entries)
	}
	loaded, err = hello.Load()
	if err == nil && slices.ContainsFunc(hello.Files, func(file string) bool { return !rereadable(file) }) {
		hello.Files, hello.Config, hello.Injected = nil, disabling(loaded.Disabled), config.Encode(loaded.Entries)
		hello.Warnings = loaded.Warnings
	}
	return hello, loaded, err
}

// disabling returns a config that switches these servers off, and holds none of
// their secrets.
func disabling(names []string) string {
	if len(names) == 0 {
		return ""
	}
	off := map[string]any{}
	for _, name := range names {
		off[name] = map[string]any{"command": "false", "enabled": false}
	}
	data, _ := json.Marshal(map[string]any{"mcpServers": off}, schema.Lenient()) // strings and booleans always encode
	return string(data)
}
