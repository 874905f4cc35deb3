package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/bridge-runtime/signin"
	"github.com/pibridge/pibridge/generator"
	"github.com/pibridge/pibridge/schema"
)

// project checks the config, its servers, and what was generated from them.
func (e *examination) project(ctx context.Context, cmd *cli.Command) {
	out := cmd.String("out")
	var err error
	files := recordedConfig(out) // which a session reads, whatever else lies about
	if len(files) == 0 || cmd.IsSet("config") {
		files, err = e.configFiles(cmd)
	}
	var entries []config.Entry
	if err == nil {
		entries, err = e.load(files)
	}
	e.report("config", schema.Count(len(entries), "server"), err)
	if err != nil {
		return
	}
	live, unreachable := e.servers(ctx, entries)
	if held, _ := os.ReadDir(out); len(held) > 0 || cmd.IsSet("out") {
		e.report("output", out+" is current", current(out, files, live, unreachable))
	}
}

// lessInjected leaves out the session servers that PIBRIDGE_CONFIG adds to the
// files and the lock. They do not make the output stale.
func lessInjected(live []schema.Server, lock schema.Surface, files []string) []schema.Server {
	if len(files) == 0 || os.Getenv("PIBRIDGE_CONFIG") == "" {
		return live
	}
	written, err := config.Load(config.Sources{Files: files, Stdin: strings.NewReader("")})
	return slices.DeleteFunc(live, func(server schema.Server) bool {
		inFiles := slices.ContainsFunc(written.Entries, func(entry config.Entry) bool { return entry.Name == server.Name })
		return err == nil && !inFiles && lock.Server(server.Name) == nil
	})
}

func (e *examination) servers(ctx context.Context, entries []config.Entry) (live []schema.Server, unreachable []string) {
	surfaces, failures := make([]schema.Surface, len(entries)), make([]error, len(entries))
	options := generator.DiscoverOptions{Log: e.log(), Warn: e.warn}
	var all sync.WaitGroup
	for i, entry := range entries {
		entry.ShareSession = false // a gateway is never locked, but is checked
		all.Go(func() { surfaces[i], failures[i] = generator.Discover(ctx, []config.Entry{entry}, options) })
	}
	all.Wait()
	for i, entry := range entries {
		subject := "server " + entry.Name
		if failures[i] != nil {
			e.report(subject, "", cmp.Or(errors.Unwrap(failures[i]), failures[i]))
			unreachable = append(unreachable, entry.Name)
		} else {
			server := surfaces[i].Servers[0]
			e.report(subject, schema.Count(len(server.Tools), "tool"), nil)
			if !entry.ShareSession {
				live = append(live, server)
			}
		}
		e.signIn(entry)
	}
	return live, unreachable
}

// signIn reports a stored sign-in. A missing one shows as the server's failure.
func (e *examination) signIn(entry config.Entry) {
	state, err := signin.Status(entry)
	if state == signin.Expired || state == signin.NeedsScope {
		err = fmt.Errorf("%s; %s", state, signin.Advice(entry))
	}
	if err != nil || state != signin.Unused && state != signin.SignedOut {
		e.report("sign-in "+entry.Name, string(state), err)
	}
}

// current returns an error if generate would change the folder out. A server
// that could not be asked counts as unchanged.
func current(out string, configFiles []string, live []schema.Server, unreachable []string) error {
	lock, err := previousLock(out)
	if err != nil {
		return err
	}
	live = lessInjected(live, lock, configFiles)
	surface := schema.Surface{Servers: live}
	for i, server := range live {
		if locked := lock.Server(server.Name); locked != nil {
			live[i].OnDrift = locked.OnDrift
		}
	}
	for _, name := range unreachable {
		if locked := lock.Server(name); locked != nil {
			surface.Servers = append(surface.Servers, *locked)
		}
	}
	surface.Arrange(nil)
	recorded, err := generator.RelativeTo(out, configFiles)
	if err != nil {
		return err
	}
	files, err := generator.Render(surface, recorded)
	if err != nil {
		return err
	}
	if stale := files.Stale(out); len(stale) > 0 {
		command := "pibridge generate" + configFlags(configFiles)
		if out != defaultOut {
			command += " --out " + schema.ShellWord(out)
		}
		return fmt.Errorf("%s is out of date (%s)\nsee why:   %s --check\nupdate it: %[3]s", out, strings.Join(stale, ", "), command)
	}
	return nil
}
