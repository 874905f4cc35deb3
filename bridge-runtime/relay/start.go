package relay

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/declare"
)

// greet handles the hello: it reads the lock and the config, and begins to
// discover the session servers. Calls are served from here on, so a server that
// hangs delays only the ready line.
func (r *relay) greet(line []byte) error {
	err := json.Unmarshal(line, &r.hello, schema.Lenient())
	switch {
	case r.hello.Protocol > Protocol:
		return fmt.Errorf("the extension speaks protocol %d and this pibridge only %d; upgrade pibridge",
			r.hello.Protocol, Protocol)
	case err != nil || r.hello.Protocol < 1:
		return errors.New("the shim is for the generated extension to start; try pibridge --help")
	}
	lock, err := schema.ReadLock(r.hello.Extension)
	if err != nil {
		return fmt.Errorf("%w; run pibridge generate", err)
	}
	loaded, err := r.hello.Load()
	if err != nil {
		return err
	}
	for _, warning := range slices.Concat(r.hello.Warnings, loaded.Warnings) {
		r.notice("%s", warning)
	}
	if err := r.enlist(lock, loaded); err != nil {
		return err
	}
	r.tasks.Go(r.discover)
	return nil
}

// Load reads the session's entries. A recorded file may be missing: an image
// can hold the extension alone, and get its entries from PIBRIDGE_CONFIG.
func (h Hello) Load() (config.Config, error) {
	files := slices.DeleteFunc(slices.Clone(h.Recorded), func(file string) bool {
		_, err := os.Stat(file)
		return errors.Is(err, fs.ErrNotExist)
	})
	loaded, err := config.Load(config.Sources{Files: append(files, h.Files...), Inline: h.Config, Dir: h.Cwd})
	if err != nil || h.Injected == "" {
		return loaded, err
	}
	injected, err := config.Load(config.Sources{Inline: h.Injected, Dir: h.Cwd})
	loaded.Entries = append(loaded.Entries, injected.Entries...)
	return loaded, err
}

// enlist makes a server for each name in the lock or the config.
func (r *relay) enlist(lock schema.Surface, loaded config.Config) error {
	r.servers, r.owners = map[string]*server{}, map[string]string{}
	for _, entry := range loaded.Entries {
		r.servers[entry.Name] = &server{relay: r, entry: entry, policy: schema.DriftFollow}
	}
	for _, locked := range lock.Servers {
		s := r.servers[locked.Name]
		switch {
		case s == nil && slices.Contains(loaded.Disabled, locked.Name):
			r.send(event{Type: "declare", Value: declare.Of(schema.Server{Name: locked.Name})})
			continue
		case s == nil:
			s = &server{relay: r, entry: config.Entry{Name: locked.Name, Problem: r.hello.noEntry()}}
			r.servers[locked.Name] = s
		}
		for _, tool := range locked.Tools {
			if r.Routes != nil && !r.Routes(tool.PiName, locked.Name, tool.Name) {
				return fmt.Errorf("this shim was built for a lock without %s; run pibridge generate --build", tool.PiName)
			}
			r.owners[tool.PiName] = locked.Name
		}
		s.hold(locked)
	}
	return nil
}

func (h Hello) noEntry() string {
	places := []string{"PIBRIDGE_CONFIG"}
	for _, file := range slices.Concat(h.Recorded, h.Files) {
		places = append(places, filepath.Clean(file))
	}
	return fmt.Sprintf("it is in the lock but has no entry in %s; add one, or run pibridge generate again",
		strings.Join(places, " or "))
}

// discover sends the ready line once every session server is declared or has
// failed, or as soon as one that is required has failed.
func (r *relay) discover() {
	var ready sync.Once
	var all sync.WaitGroup
	for _, s := range r.servers {
		all.Go(func() {
			switch err := s.prepare(); {
			case err == nil || r.life.Err() != nil:
			case s.entry.Required:
				text := schema.Visible(fmt.Sprintf("the required server %q is unavailable: %v", s.entry.Name, err))
				ready.Do(func() { r.send(event{Type: "ready", Text: text}) })
			default:
				r.notice("the tools of server %q are unavailable: %v", s.entry.Name, err)
			}
		})
	}
	all.Wait()
	ready.Do(func() { r.send(event{Type: "ready"}) })
}

// prepare does what a server needs before the first model request.
func (s *server) prepare() error {
	if s.entry.Problem != "" {
		return errors.New(s.entry.Problem)
	}
	if s.entry.Eager && s.entry.Required || s.locked == nil && !s.recall() {
		_, err := s.connection(s.life)
		return err
	}
	if s.entry.Eager {
		s.tasks.Go(func() {
			if _, err := s.connection(s.life); err != nil && s.life.Err() == nil {
				s.notice("server %q did not start: %v", s.entry.Name, err)
			}
		})
	}
	return nil
}
