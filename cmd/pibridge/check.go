package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/generator"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/diff"
)

// staleness is the result of generate --check.
type staleness struct {
	Version  int            `json:"version"`
	Findings []diff.Finding `json:"findings"`
	// Config says where the config and the lock disagree.
	Config []string `json:"config"`
	Stale  []string `json:"stale"`
}

// check reports what generate would change, and writes nothing.
func (a *app) check(ctx context.Context, p plan, offline, asJSON bool) error {
	found, err := a.staleness(ctx, p, offline)
	if err != nil {
		return err
	}
	if asJSON {
		err = a.printJSON(found)
	} else {
		err = a.printStaleness(found, p.out)
	}
	if err == nil && len(found.Stale)+len(found.Config) > 0 {
		a.say("%s is out of date; run pibridge generate", p.out)
		return exitStatus(1)
	}
	return err
}

func (a *app) staleness(ctx context.Context, p plan, offline bool) (staleness, error) {
	found := staleness{Version: 1}
	lock := p.options.Previous
	if offline {
		found.Config = disagreements(p.entries, lock, p.options.Skip)
		p.entries = slices.DeleteFunc(p.entries, func(e config.Entry) bool { return !slices.Contains(p.options.Skip, e.Name) })
		for _, server := range lock.Servers {
			p.options.Skip = append(p.options.Skip, server.Name)
		}
	}
	surface, err := a.discover(ctx, p.entries, p.options)
	if err != nil {
		return found, err
	}
	files, err := generator.Render(surface, p.recorded)
	if err != nil {
		return found, err
	}
	if found.Stale = files.Stale(p.out); slices.Contains(found.Stale, schema.LockFile) {
		found.Findings = diff.Compare(lock, surface, diff.Options{})
	}
	return found, nil
}

// disagreements compares all that can be known of the servers without asking them.
func disagreements(entries []config.Entry, lock schema.Surface, skip []string) (lines []string) {
	for _, entry := range entries {
		switch locked := lock.Server(entry.Name); {
		case entry.ShareSession || slices.Contains(skip, entry.Name):
		case locked == nil:
			lines = append(lines, fmt.Sprintf("server %q is configured but not in the lock", entry.Name))
		case !locked.Equal(entry.Options):
			lines = append(lines, fmt.Sprintf(
				"server %q: its exposure, toolExposure, includeTools or excludeTools differs from the lock's", entry.Name))
		}
	}
	for _, locked := range lock.Servers {
		configured := slices.ContainsFunc(entries, func(e config.Entry) bool { return e.Name == locked.Name })
		if !configured && !slices.Contains(skip, locked.Name) {
			lines = append(lines, fmt.Sprintf("server %q is in the lock but not configured", locked.Name))
		}
	}
	return lines
}

func (a *app) printStaleness(found staleness, out string) error {
	if len(found.Findings) > 0 {
		if err := diff.WriteText(a.stdout, found.Findings, useColor(a.stdout)); err != nil {
			return err
		}
	}
	lines := found.Config
	for _, name := range found.Stale {
		lines = append(lines, "stale: "+filepath.Join(out, name))
	}
	if len(lines) == 0 {
		lines = []string{out + " is up to date"}
	}
	for _, line := range lines {
		fmt.Fprintln(a.stdout, schema.Visible(line))
	}
	return nil
}
