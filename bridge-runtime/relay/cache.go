package relay

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/home"
	"github.com/pibridge/pibridge/schema"
)

// cacheLife bounds how long an unused server's old tools are declared. Every
// connection renews the entry, and corrects the session at once.
const cacheLife = 24 * time.Hour

// cacheFile returns where a session server's surface is kept, or "" if it is
// always asked. The name covers the entry, the working folder, and the files
// that the command line names, so that an edited server is asked again.
func (s *server) cacheFile() string {
	if s.entry.Transport != config.Stdio || s.entry.ShareSession {
		return ""
	}
	dir, err := home.Cache()
	if err != nil {
		return ""
	}
	command := s.entry.Command
	if !strings.Contains(command, "/") {
		command, _ = exec.LookPath(command) // not found is a state like any other
	}
	key := sha256.New()
	fmt.Fprintf(key, "%s %q %q %q", s.entry.Fingerprint(), s.entry.Name, s.hello.Cwd, command)
	for _, file := range append([]string{command}, s.entry.Args...) {
		if !filepath.IsAbs(file) {
			file = filepath.Join(s.entry.Dir, file)
		}
		if info, err := os.Stat(file); err == nil && isProgram(file, info) {
			fmt.Fprintln(key, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return filepath.Join(dir, "surfaces", fmt.Sprintf("%x.json", key.Sum(nil)))
}

// isProgram tells a server's code from its data, which changes all the time.
func isProgram(file string, info os.FileInfo) bool {
	switch filepath.Ext(file) {
	case ".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".sh", ".jar", ".dll":
		return true
	default:
		return info.Mode().IsRegular() && info.Mode()&0o100 != 0
	}
}

// recall declares the server from the cache, and reports whether it could.
func (s *server) recall() bool {
	file := s.cacheFile()
	if info, err := os.Stat(file); err != nil || time.Since(info.ModTime()) > cacheLife {
		return false
	}
	cached, err := schema.ReadLock(file)
	if err != nil || len(cached.Servers) != 1 {
		return false
	}
	s.declaring.Lock()
	defer s.declaring.Unlock()
	if s.surface.Name == "" { // an early call may have had the live surface declared
		s.follow(s.arrange(cached.Servers[0]), nil)
	}
	return true
}

// remember saves a live surface, and removes the entries that have expired. A
// cache that cannot be written only costs the next session time.
func (s *server) remember(live schema.Server) {
	file := s.cacheFile()
	if file == "" {
		return
	}
	dir := filepath.Dir(file)
	data, err := schema.MarshalLock(schema.Surface{Servers: []schema.Server{live}})
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err == nil {
		err = maybe.WriteFile(file, data, 0o600)
	}
	if err != nil {
		s.log.Warn("surface not cached", "server", live.Name, "error", err)
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cacheLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
