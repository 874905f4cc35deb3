package gateway

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/gateway/profile"
	"github.com/pibridge/pibridge/gateway/store"
)

var errClosed = errors.New("the gateway is shutting down")

// A Root is a pi that this process starts by itself, with the gateway's entry.
type Root struct {
	// Entry holds its token.
	Entry config.Entry
	// Args are its arguments, with the gateway's tools added to any allowlist.
	Args []string

	g *Gateway
	s *session
}

// Host adds a root for a pi that will run with these config files and arguments.
func (g *Gateway) Host(limits store.Limits, sources store.Sources, args []string) *Root {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.host(limits, sources.Dir, nil)
	s.setting.piArgs, s.setting.apiKey = inherited(args, sources.Dir)
	s.Sources, s.Request.PiArgs = sources, s.setting.piArgs
	g.tasks.Go(func() {
		_, _ = g.db() // opened without the lock; if that fails, agent_start says why
		g.mu.Lock()
		defer g.mu.Unlock()
		_ = g.record(s)
	})
	return &Root{g.entry(s.life.token), allowing(args, piNames(limits.Tools)), g, s}
}

// host adds a root whose process is somebody else's to start.
func (g *Gateway) host(limits store.Limits, dir string, env []string) *session {
	s := g.newSession(&plan{
		Descriptor: store.Descriptor{Adapter: piAdapter, Role: supervisor},
		request:    store.Request{Dir: dir, Limits: limits},
	})
	s.Hosted, s.Status, s.setting = true, store.Running, setting{Parent: profile.Parent{Dir: dir}, env: env}
	g.attach(s, nil)
	g.issue(s)
	return s
}

// Mark returns env with the mark by which the root's processes are swept.
func (r *Root) Mark(env []string) []string { return driver.Marked(env, r.mark()) }

func (r *Root) mark() string { return r.g.id + "/" + r.s.ID + "/" }

// Started tells the gateway the root's process. It returns a context that ends
// when someone stops the root.
func (r *Root) Started(pid int) context.Context {
	r.g.mu.Lock()
	defer r.g.mu.Unlock()
	r.s.PID = pid
	if r.s.recorded {
		r.g.save(r.s)
	}
	if r.s.life == nil {
		return r.g.ctx
	}
	r.s.life.supervised = true
	return r.s.life.ctx
}

// Ended ends the tree. If the root had no chance to end its own commands, so are they.
func (r *Root) Ended(killed bool) {
	r.g.mu.Lock()
	e := ending{status: store.Exited}
	if killed {
		e = ending{status: store.Killed, reason: "pi was ended by a signal"}
	}
	r.g.end(r.s, e)
	r.g.mu.Unlock()
	if killed {
		driver.Sweep(r.mark())
	}
}

// checkHost ends the subtree of a host's pi that has died. The token stays
// valid, as it is the host's, who may start pi with the same entry again.
func (g *Gateway) checkHost(s *session) {
	if !s.Hosted || s.life == nil || s.life.supervised || s.PID == 0 || exists(s.PID) {
		return
	}
	g.endChildren(s, "its parent ended")
	s.close(store.Exited, "")
	g.save(s)
}

func exists(pid int) bool { return pid > 0 && syscall.Kill(pid, 0) == nil }

// createRoot starts a root that the gateway drives.
func (g *Gateway) createRoot(p *plan, from setting) (*session, error) {
	s := g.newSession(p)
	if err := g.establish(s, nil); err != nil {
		return nil, err
	}
	g.attach(s, nil)
	g.begin(s, from)
	if p.request.Prompt != "" {
		g.enqueue(s, p.request.Prompt, nil)
	}
	return s, nil
}

// inherited picks the arguments that a child needs from its root's: those
// without which its model may not exist, and those that take tools away.
func inherited(args []string, dir string) (kept []string, apiKey string) {
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		flag, value := args[i], ""
		if i+1 < len(args) {
			value = args[i+1]
		}
		switch flag {
		case "-ne", "--no-extensions", "--offline", "--no-mcp", "-nbt", "--no-builtin-tools":
			kept = append(kept, flag)
		case "-e", "--extension", "--agent-dir":
			kept = append(kept, flag, localPath(dir, value))
			i++
		case "-xt", "--exclude-tools":
			kept = append(kept, flag, value)
			i++
		case "--api-key":
			apiKey = value
			i++
		}
	}
	return kept, apiKey
}

// allowing adds tools to an allowlist that names none of the gateway's. pi
// would hide them, and leave a supervisor nothing to delegate with.
func allowing(args, tools []string) []string {
	args = slices.Clone(args)
	for i := 1; i < len(args) && args[i-1] != "--"; i++ {
		list := cmp.Or(args[i], "+")
		onlyChanges := list[0] == '+' || list[0] == '-'
		if (args[i-1] == "--tools" || args[i-1] == "-t") && !onlyChanges && !strings.Contains(list, toolPrefix) {
			args[i] = strings.Join(append([]string{list}, tools...), ",")
		}
	}
	return args
}
