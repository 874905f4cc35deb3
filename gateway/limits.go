package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/pibridge/pibridge/gateway/store"
	"github.com/pibridge/pibridge/schema"
)

const (
	defaultDepth = 3
	// deepest holds whatever is asked for, as processes multiply with each level.
	deepest         = 8
	defaultChildren = 8
	// defaultTotal stops a loop that starts one child after another.
	defaultTotal = 256

	// DepthVariable replaces the default of maxDepth. Other sub-agent extensions for pi read it too.
	DepthVariable = "PI_SUBAGENT_MAX_DEPTH"

	supervisor = "supervisor"
	executor   = "executor"
)

// A wishList holds the limits that someone asks for. A nil field is left as it is.
type wishList struct {
	Tools       []string `json:"tools,omitzero"`
	MaxDepth    *int     `json:"maxDepth,omitzero"`
	MaxChildren *int     `json:"maxChildren,omitzero"`
	MaxTotal    *int     `json:"maxTotal,omitzero"`
}

// parseWishes reads true, false or an object. For false it returns nil.
func parseWishes(data []byte) (*wishList, error) {
	var w wishList
	switch string(bytes.TrimSpace(data)) {
	case "", "null", "false":
		return nil, nil
	case "true":
		return &w, nil
	}
	if err := json.Unmarshal(data, &w, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf(`%s; write an object such as {"tools":["agent_start"],"maxDepth":2,"maxChildren":4,"maxTotal":50}`, explain(err))
	}
	for _, limit := range []*int{w.MaxDepth, w.MaxChildren, w.MaxTotal} {
		if limit != nil && *limit < 0 {
			return nil, errors.New("a limit must not be negative")
		}
	}
	for i, name := range w.Tools {
		if w.Tools[i] = strings.TrimPrefix(name, toolPrefix); !slices.Contains(toolNames(), w.Tools[i]) {
			return nil, fmt.Errorf("tools names the gateway's own tools, and %q is not one of %s", name, strings.Join(toolNames(), ", "))
		}
	}
	return &w, nil
}

// RootLimits returns a root's limits: those in text, which may be empty, over
// the defaults. depth is the value of [DepthVariable].
func RootLimits(text, depth string) (store.Limits, error) {
	limits := store.Limits{Tools: toolNames(), MaxDepth: defaultDepth, MaxChildren: defaultChildren, MaxTotal: defaultTotal}
	if depth = strings.TrimSpace(depth); depth != "" {
		n, err := strconv.Atoi(depth)
		if err != nil || n < 0 {
			return limits, fmt.Errorf("%s is %q: set it to a whole number from 0 to %d", DepthVariable, depth, deepest)
		}
		limits.MaxDepth = n
	}
	w, err := parseWishes([]byte(text))
	if err != nil {
		return limits, fmt.Errorf("--orchestrator-json: %w", err)
	}
	limits = w.over(limits, func(_, wished int) int { return wished })
	limits.MaxDepth = min(limits.MaxDepth, deepest)
	limits.Tools = slices.DeleteFunc(limits.Tools, func(name string) bool { return name == messageParent })
	return limits, nil
}

// childLimits returns the lower of what is wished and what the parent has.
// Every child can write to its parent, and an executor can do no more.
func childLimits(parent store.Limits, role string, w *wishList) store.Limits {
	limits := w.over(parent, func(own, wished int) int { return min(own, wished) })
	limits.Tools = slices.DeleteFunc(limits.Tools, func(name string) bool { return role == executor || name == messageParent })
	limits.Tools = append(limits.Tools, messageParent)
	return limits
}

func (w *wishList) over(limits store.Limits, choose func(own, wished int) int) store.Limits {
	limits.Tools = slices.Clone(limits.Tools)
	if w == nil {
		return limits
	}
	for own, wished := range map[*int]*int{&limits.MaxDepth: w.MaxDepth, &limits.MaxChildren: w.MaxChildren, &limits.MaxTotal: w.MaxTotal} {
		if wished != nil {
			*own = choose(*own, *wished)
		}
	}
	limits.Tools = slices.DeleteFunc(limits.Tools, func(name string) bool { return w.Tools != nil && !slices.Contains(w.Tools, name) })
	return limits
}

// bounds returns the limits that a session hands down. If a root's allowlist
// picks among the gateway's tools, it has no others to give.
func (s *session) bounds() store.Limits {
	limits := s.Request.Limits
	if slices.ContainsFunc(s.setting.Tools, func(name string) bool { return strings.HasPrefix(name, toolPrefix) }) {
		limits.Tools = slices.DeleteFunc(slices.Clone(limits.Tools), func(name string) bool { return !s.allows(toolPrefix + name) })
	}
	return limits
}

func (s *session) allows(tool string) bool {
	return s.setting.Tools == nil || slices.ContainsFunc(s.setting.Tools, func(pattern string) bool { return schema.Match(pattern, tool) })
}

// narrow lowers a session's limits to its parent's, which after a restart may be lower than they were.
func (s *session) narrow() {
	if own := s.Request.Limits; s.parent != nil {
		s.Request.Limits = childLimits(s.parent.bounds(), s.Role, &wishList{own.Tools, &own.MaxDepth, &own.MaxChildren, &own.MaxTotal})
	}
}

// mayReturn checks a recorded child against its ancestors as they are now. Its
// parent alone will not do, as that may be a record from before a restart too.
func (s *session) mayReturn() error {
	own := s.Request.Snapshot.Tools
	for above := s.parent; above != nil; above = above.parent {
		if above.setting.Tools != nil && (own == nil || slices.ContainsFunc(own, func(name string) bool { return !above.allows(name) })) {
			return invalid("%s has tools that are now outside the allowlist of %s: start a new child", s.Name(), above.Name())
		}
	}
	return s.parent.mayNest()
}

func (s *session) mayNest() error {
	if most := s.Request.Limits.MaxDepth; s.Depth+1 > most {
		return refuse("orchestrator_max_depth_exceeded", "The child would be at depth %d, and the limit is %d. Do the work yourself.", s.Depth+1, most).
			with("depth", s.Depth).with("childDepth", s.Depth+1).with("maxDepth", most)
	}
	return nil
}

// mayStart checks the limits that count starts. A supervisor's maxTotal covers
// all that is started below it.
func (s *session) mayStart() error {
	if err := s.mayNest(); err != nil {
		return err
	}
	for above := s; above != nil; above = above.parent {
		if most := above.Request.Limits.MaxTotal; above.Starts >= most {
			return refuse("orchestrator_total_exceeded", "All %d starts are used up. Give the work to an earlier child with agent_prompt, or do it yourself.", most).
				with("totalStarts", above.Starts).with("maxTotal", most)
		}
	}
	return nil
}

// room checks that one more child can be alive. It returns the idle child, if
// any, that has to be closed for that.
func (s *session) room() (spare *session, err error) {
	alive := 0
	for _, child := range s.children {
		if child.life == nil {
			continue
		}
		alive++
		if child.idle() && (spare == nil || child.idleSince.Before(spare.idleSince)) {
			spare = child
		}
	}
	switch most := s.Request.Limits.MaxChildren; {
	case alive < most:
		return nil, nil
	case spare != nil:
		return spare, nil
	default:
		return nil, refuse("orchestrator_child_quota_exceeded", "%d children are at work, and the limit is %d. Wait for one to finish, or stop one.", alive, most).
			with("aliveChildren", alive).with("maxChildren", most)
	}
}

// explain words a decoding error without Go's names for types.
func explain(err error) string {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return "this is not JSON: " + strings.TrimPrefix(err.Error(), "jsontext: ")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Sprintf("there is no field %q", wrong.JSONPointer.LastToken())
	case wrong.JSONPointer == "":
		return "this is not an object"
	default:
		return fmt.Sprintf("%q has the wrong type", strings.TrimPrefix(string(wrong.JSONPointer), "/"))
	}
}
