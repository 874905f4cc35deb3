package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/pibridge/pibridge/generator"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/diff"
)

const (
	// listServer names the one server that two saved lists are. It is not taken
	// from their file names, so that fingerprints outlive those.
	listServer = "server"
	// maxSideBytes is far past any real lock: 1,000 tools take about 2 MB.
	maxSideBytes = 256 << 20
)

// A side is OLD or NEW.
type side struct {
	schema.Surface

	argument string
	file     string // if it is one in the working tree
	isList   bool   // a saved tools/list result
}

func (s side) fileOr(other side) string { return filepath.ToSlash(cmp.Or(s.file, other.file)) }

// sides reads both sides, less the skipped servers.
func (a *app) sides(ctx context.Context, cmd *cli.Command) (before, after side, err error) {
	if before, err = a.readSide(ctx, cmd.Args().Get(0)); err != nil {
		return before, after, err
	}
	skip := cmd.StringSlice("skip")
	if cmd.NArg() == 1 {
		after, err = a.liveSide(ctx, cmd, before.Surface, skip)
	} else if after, err = a.readSide(ctx, cmd.Args().Get(1)); err == nil {
		err = checkSkipped(skip, before, after)
		if cmd.IsSet("config") {
			a.say("warning: --config is not used, as NEW is given")
		}
	}
	if err != nil {
		return before, after, err
	}
	for _, s := range []*side{&before, &after} {
		s.Servers = slices.DeleteFunc(s.Servers, func(server schema.Server) bool { return slices.Contains(skip, server.Name) })
	}
	switch {
	case before.isList && !after.isList:
		err = before.standFor(&after)
	case after.isList && !before.isList:
		err = after.standFor(&before)
	}
	return before, after, err
}

func (a *app) liveSide(ctx context.Context, cmd *cli.Command, previous schema.Surface, skip []string) (side, error) {
	entries, err := a.entries(cmd)
	if err != nil {
		return side{}, err
	}
	surface, err := a.discover(ctx, entries, generator.DiscoverOptions{Previous: previous, Skip: skip})
	return side{Surface: surface}, err
}

func checkSkipped(skip []string, before, after side) error {
	for _, name := range skip {
		if before.Server(name) == nil && after.Server(name) == nil {
			return fmt.Errorf("there is no server %q to skip on either side", name)
		}
	}
	return nil
}

func (a *app) readSide(ctx context.Context, argument string) (side, error) {
	s := side{argument: argument}
	var data []byte
	var err error
	if revision, isGit := strings.CutPrefix(argument, "git:"); isGit {
		if data, err = readFromGit(ctx, revision); errors.Is(err, errNotInCommit) {
			a.say("%s does not exist, so it counts as empty", argument)
			return s, nil
		}
	} else {
		s.file, data, err = readLockFile(argument)
	}
	if err == nil {
		err = s.parse(data)
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", argument, err)
	}
	return s, nil
}

// readLockFile reads a file, or the lock in a folder.
func readLockFile(argument string) (path string, data []byte, err error) {
	path = filepath.Clean(argument)
	if info, err := os.Stat(argument); errors.Is(err, fs.ErrNotExist) {
		return "", nil, errors.New("no such file or folder; give a lock, a generated folder, a saved tools/list result or git:REF:PATH")
	} else if err == nil && info.IsDir() {
		path = filepath.Join(path, schema.LockFile)
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil, errors.New("the folder has no " + schema.LockFile + "; pibridge generate writes one")
	} else if err != nil {
		return "", nil, err
	}
	defer file.Close()
	data, err = io.ReadAll(io.LimitReader(file, maxSideBytes+1))
	return path, data, err
}

func (s *side) parse(data []byte) error {
	if len(data) > maxSideBytes {
		return fmt.Errorf("it is past the limit of %d MiB", maxSideBytes>>20)
	}
	server, err := diff.ParseToolList(data)
	if errors.Is(err, diff.ErrLock) {
		s.Surface, err = schema.ParseLock(data)
		return err
	}
	server.Name = listServer
	s.Servers, s.isList = []schema.Server{server}, true
	s.Arrange(nil)
	return err
}

// standFor makes a saved list a version of one server of the other side, which
// keeps only that server. What a list cannot hold is taken as unchanged.
func (s *side) standFor(other *side) error {
	if len(other.Servers) == 0 || len(s.Servers) == 0 {
		return nil
	}
	known := &other.Servers[0]
	if len(other.Servers) > 1 {
		name := filepath.Base(s.argument[strings.LastIndex(s.argument, ":")+1:])
		name, _, _ = strings.Cut(strings.TrimSuffix(name, filepath.Ext(name)), "@")
		if known = other.Server(name); known == nil {
			return fmt.Errorf("%s is one server's tools, and the other side has %d servers; "+
				"name the file after its server, as in %s.json, or --skip the others", s.argument, len(other.Servers), other.Servers[0].Name)
		}
	}
	list, server := s.Servers[0], *known
	server.Instructions, server.Prompts = cmp.Or(list.Instructions, known.Instructions), slices.Clone(known.Prompts)
	server.Tools = slices.DeleteFunc(list.Tools, func(tool schema.Tool) bool { return !known.Includes(tool.Name) })
	for _, tool := range known.Tools {
		if tool.Method != "" && !slices.ContainsFunc(server.Tools, func(t schema.Tool) bool { return t.Name == tool.Name }) {
			server.Tools = append(server.Tools, tool)
		}
	}
	s.Servers, other.Servers = []schema.Server{server}, []schema.Server{*known}
	s.Arrange(nil)
	return nil
}
