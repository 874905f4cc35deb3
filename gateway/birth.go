package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/gateway/acp"
	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/gateway/pirpc"
	"github.com/pibridge/pibridge/gateway/store"
)

const (
	// startupDeadline allows for many children that start at once on few
	// cores, and for their servers.
	startupDeadline = 2 * time.Minute
	// callTimeout is the entry's, and is renewed by progress every heartbeat.
	callTimeout = 10 * time.Minute
)

// A birth is what it takes to start a session's process, copied out of the tree.
type birth struct {
	store.Record
	from     setting
	folder   string
	mark     string
	roleText string
	servers  []config.Entry
	adapter  acp.Adapter
}

func (g *Gateway) birthOf(s *session, from setting) *birth {
	b := &birth{
		Record: s.Record, from: from, folder: g.opts.Folder.Session(s.ID), servers: slices.Clone(from.servers),
		mark: fmt.Sprintf("%s/%s/%s", g.id, s.ID, random(4)),
	}
	if len(s.Request.Limits.Tools) > 0 { // a root that does not supervise has no use for the gateway
		b.servers = slices.DeleteFunc(b.servers, func(entry config.Entry) bool { return entry.Name == Name })
		b.roleText, b.servers = s.roleText(), append(b.servers, g.entry(s.life.token))
	}
	return b
}

// entry returns the server entry for the holder of a token.
func (g *Gateway) entry(token string) config.Entry {
	return config.Entry{
		Name: Name, Source: "the gateway", Transport: config.HTTP, URL: g.URL(),
		Headers:  map[string]string{"Authorization": "Bearer " + token},
		Required: true, ShareSession: true, Timeout: callTimeout, StartupTimeout: startupDeadline,
	}
}

func (b *birth) start(pi func(Launch) (*exec.Cmd, func(), error)) (process *driver.Process, err error) {
	if b.adapter, err = findAdapter(b.Adapter); err != nil {
		return nil, err
	}
	if _, err := workingFolder("", b.Request.Dir); err != nil {
		return nil, err
	}
	launch := Launch{Extension: b.from.extension, Entries: b.servers, Dir: b.Request.Dir, Env: b.from.env}
	if b.Adapter != piAdapter {
		cmd, err := b.adapter.Cmd(b.Request.Dir, b.from.env)
		if err != nil {
			return nil, err
		}
		if b.adapter.Protocol == acp.ACP {
			return driver.Start(cmd, b.mark)
		}
		launch.Pi, launch.Env = append([]string{cmd.Path}, cmd.Args[1:]...), cmd.Env
	}
	if launch.Args, err = b.piArgs(); err != nil {
		return nil, err
	}
	if tools := b.Request.Snapshot.Tools; tools != nil {
		launch.Tools = append(slices.Clone(tools), piNames(b.Request.Limits.Tools)...)
	}
	if launch.Env == nil {
		launch.Env = os.Environ()
	}
	launch.Env = driver.Marked(launch.Env, b.mark) // for its shim, which starts before it does
	cmd, release, err := pi(launch)
	if err != nil {
		return nil, err
	}
	defer release()
	return driver.Start(cmd, b.mark)
}

func (b *birth) piArgs() ([]string, error) {
	thread := pirpc.Thread{Dir: b.folder, Fork: b.Request.Fork, MaxTurns: b.Request.Snapshot.MaxTurns}
	if saved(b.Thread) {
		thread.Resume = b.Thread
	} else if b.TurnsCompleted > 0 {
		return nil, fmt.Errorf("its transcript %s is gone: start a new agent", b.Thread)
	}
	own, err := thread.Args()
	if err != nil {
		return nil, err
	}
	chosen, err := b.Request.Snapshot.PiArgs(b.from.Parent, b.folder, piNames(b.Request.Limits.Tools))
	args := slices.Concat(own, b.from.piArgs, chosen)
	// pi would send the key to whichever provider the child has.
	if b.from.apiKey != "" && provider(cmp.Or(b.Request.Snapshot.Model, b.from.Model)) == b.from.keyProvider {
		args = append(args, "--api-key", b.from.apiKey)
	}
	// The parent's verdict is on its own project. For another, or where no pi
	// has given one, the child goes by the user's saved decisions.
	switch {
	case b.Request.Dir != b.from.Dir || b.from.extension == "":
	case b.from.Trusted:
		args = append(args, "--approve")
	default:
		args = append(args, "--no-approve")
	}
	return args, err
}

func (b *birth) connect(ctx context.Context, process *driver.Process, report func(driver.Event)) (driver.Agent, error) {
	late := fmt.Errorf("%s did not answer within %v of its start", b.Adapter, startupDeadline)
	ctx, cancel := context.WithTimeoutCause(ctx, startupDeadline, late)
	defer cancel()
	if b.adapter.Protocol == acp.PiRPC {
		return pirpc.Connect(ctx, process, report)
	}
	snapshot := b.Request.Snapshot
	if b.Thread == "" && b.TurnsCompleted > 0 {
		return nil, fmt.Errorf("%s cannot resume a conversation: start a new agent", b.Adapter)
	}
	agent, err := acp.Connect(ctx, process, b.adapter, driver.Spec{
		Dir: b.Request.Dir, Instructions: strings.TrimSpace(b.roleText + "\n\n" + snapshot.Instructions),
		Servers: b.servers, Model: snapshot.Model, Resume: b.Thread, Report: report,
	}, snapshot.Tools)
	if err != nil && errors.Is(context.Cause(ctx), late) {
		err = late
	}
	return agent, err
}

// saved reports whether a transcript exists. pi names one long before it writes it.
func saved(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func provider(model string) string {
	name, _, _ := strings.Cut(model, "/")
	return name
}

// localPath makes a path absolute if it names a file, and not a package, since
// a child may have another working folder.
func localPath(dir, path string) string {
	if joined := filepath.Join(dir, path); !filepath.IsAbs(path) && saved(joined) {
		return joined
	}
	return path
}
