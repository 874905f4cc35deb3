package gateway

import (
	"iter"
	"slices"
	"time"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/gateway/profile"
	"github.com/pibridge/pibridge/gateway/store"
)

// A session is a node of a tree. It outlives its processes.
type session struct {
	store.Record
	recorded bool
	parent   *session
	children []*session // oldest first
	setting  setting

	life *life           // nil once it has ended
	gone <-chan struct{} // closed when its latest process is
	jobs []*job          // the one under way, then the follow-ups
	// idleSince decides which child makes room for a new one.
	idleSince time.Time
	writing   string
	// collectors counts the calls, by caller, that wait to return its result.
	collectors map[*session]int
	// readsInbox is set for a hosted root that has asked for its mail.
	readsInbox bool
}

// A setting is what a session hands down to the children that it starts or
// resumes. It holds secrets, so it is never stored.
type setting struct {
	profile.Parent
	transcript string
	extension  string
	servers    []config.Entry
	env        []string
	piArgs     []string
	// apiKey is the root's --api-key, and keyProvider the provider that it is for.
	apiKey, keyProvider string
	// problems names the profiles that could not be read.
	problems []string
}

// all yields the session and its descendants, parents first.
func (s *session) all() iter.Seq[*session] {
	return func(yield func(*session) bool) { s.any(func(s *session) bool { return !yield(s) }) }
}

// any reports whether the session or a descendant passes a test.
func (s *session) any(test func(*session) bool) bool {
	return test(s) || slices.ContainsFunc(s.children, func(child *session) bool { return child.any(test) })
}

func (s *session) root() *session {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

func (s *session) within(ancestor *session) bool {
	return s == ancestor || s.parent != nil && s.parent.within(ancestor)
}

func (s *session) idle() bool { return !s.any(func(s *session) bool { return s.Busy }) }

func (s *session) processGone() bool {
	select {
	case <-s.gone:
		return true
	default:
		return s.gone == nil
	}
}

// labelled returns the newest child with a label, or nil.
func (s *session) labelled(label string) *session {
	for _, child := range slices.Backward(s.children) {
		if label != "" && child.Label == label {
			return child
		}
	}
	return nil
}

func (g *Gateway) attach(s, parent *session) {
	g.sessions[s.ID], s.parent = s, parent
	if parent != nil {
		parent.children = append(parent.children, s)
	}
}

func (g *Gateway) drop(s *session) {
	for s := range s.all() {
		delete(g.sessions, s.ID)
	}
	if s.parent != nil {
		s.parent.children = slices.DeleteFunc(s.parent.children, func(child *session) bool { return child == s })
	}
}

// find returns one of the caller's descendants. An id that exists elsewhere
// gets the same refusal as one that does not. A nil caller is the user, on the
// control socket, who reaches every session.
func (g *Gateway) find(caller *session, name string) (*session, error) {
	if name == "" {
		return nil, invalid("sessionId is missing: give a session's id or label")
	}
	look := func() *session {
		if s := g.sessions[name]; caller == nil || s != nil && s != caller && s.within(caller) {
			return s
		}
		return caller.labelled(name)
	}
	if s := look(); s != nil {
		return s, nil
	}
	if caller == nil {
		g.adoptTree(name)
	} else {
		g.adoptChildren(caller)
	}
	if s := look(); s != nil {
		return s, nil
	}
	return nil, refuse("orchestrator_session_out_of_scope",
		"%q is not a session that you started, or below one. session_list shows those.", name).with("sessionId", name)
}

// adoptChildren gives a root the ended children that its conversation had
// before a restart.
func (g *Gateway) adoptChildren(root *session) {
	if !root.Hosted || root.setting.transcript == "" || g.record(root) != nil {
		return
	}
	db, _ := g.db() // record has opened it
	earlier, err := db.StartedFrom(root.setting.transcript)
	if err != nil {
		g.opts.Log.Warn("cannot look for earlier sessions", "error", err)
	}
	for i := range earlier {
		if earlier[i].ParentID != root.ID {
			g.adopt(earlier[i].ID, root)
		}
	}
}

// adoptTree loads the ended tree that a session is in.
func (g *Gateway) adoptTree(id string) {
	db, err := g.db()
	if err != nil {
		return
	}
	if root, _ := db.Root(id); root != nil { // if not, the caller says that it was not found
		g.adopt(root.ID, nil)
	}
}

// adopt takes over an ended subtree. Mail for its former parent goes to the new one.
func (g *Gateway) adopt(id string, parent *session) {
	db, _ := g.db() // the callers have opened it
	records, err := db.Take(id, g.id)
	if err != nil || len(records) == 0 {
		return
	}
	if stale := g.sessions[id]; stale != nil {
		g.drop(stale)
	}
	former := records[0].ParentID
	for i := range records {
		s := &session{Record: records[i], recorded: true}
		s.setting = setting{Parent: profile.Parent{Dir: s.Request.Dir}, piArgs: s.Request.PiArgs}
		if s.Adapter == piAdapter {
			s.setting.Model = s.Model
		}
		if parent != nil {
			s.readdress(former, parent.ID)
		}
		g.attach(s, g.sessions[s.ParentID])
		g.save(s)
	}
}

func (s *session) readdress(from, to string) {
	if s.ParentID == from {
		s.ParentID = to
	}
	for i := range s.Outbox {
		if s.Outbox[i].To == from {
			s.Outbox[i].To = to
		}
	}
}
