package relay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/bridge-runtime/conn"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/declare"
)

// maxNamed is how many changes a drift notice names.
const maxNamed = 8

// A view is a server's surface as pi has it. Its maps are replaced, never changed.
type view struct {
	surface schema.Server
	routes  map[string]route // by pi name
	// drifted holds what differs from the lock: "changed", "gone" or "new", by pi name.
	drifted map[string]string
	shares  bool
	warned  bool
}

// A route is a tool whose validator is compiled on first use.
type route struct {
	tool   schema.Tool
	caller func() *declare.Caller
}

func (s *server) routesOf(surface schema.Server) map[string]route {
	routes := make(map[string]route, len(surface.Tools))
	for _, tool := range surface.Tools {
		if surface.ExposureOf(tool.Name) == schema.Hidden {
			continue
		}
		routes[tool.PiName] = route{tool, sync.OnceValue(func() *declare.Caller {
			caller := declare.NewCaller(tool)
			if caller.Unchecked != nil {
				s.notice("the arguments of %s are not validated: %v", tool.PiName, caller.Unchecked)
			}
			return caller
		})}
	}
	return routes
}

// hold makes s a locked server. The lock's options are the reviewed ones, so
// they win over the entry's.
func (s *server) hold(locked schema.Server) {
	s.locked, s.policy = &locked, cmp.Or(locked.OnDrift, schema.DriftWarn)
	if s.entry.Transport != "" && !s.entry.Equal(locked.Options) {
		s.notice("the exposure or tool filters of server %q differ from the lock's, which hold; run pibridge generate", locked.Name)
	}
	s.entry.Options = locked.Options
	s.view = view{surface: locked, routes: s.routesOf(locked)}
}

// list reads the live surface and applies the drift policy to it.
func (s *server) list(c *conn.Conn) error {
	live, err := c.SurfaceInTime(s.life)
	if err != nil {
		return err
	}
	live = s.arrange(live)
	if s.policy != schema.DriftFollow {
		s.compare(live)
		return nil
	}
	var shares map[string]jsontext.Value
	if s.entry.ShareSession && c.Experimental()[sessionCapability] != nil {
		shares = c.Experimental()
	}
	if s.locked == nil {
		s.remember(live)
	}
	s.declaring.Lock()
	defer s.declaring.Unlock()
	s.follow(live, shares)
	return nil
}

// arrange names one server's tools with no regard to which servers answered
// first: a name is left to its owner in the lock, or else to the server with
// the longer name, as mcp__a__b__c is to a__b.
func (s *server) arrange(live schema.Server) schema.Server {
	own := schema.Namespace(live.Name)
	var longer []string
	for name := range s.servers {
		if other := schema.Namespace(name); len(other) > len(own) && strings.HasPrefix(other, own) {
			longer = append(longer, other+"__")
		}
	}
	surface := schema.Surface{Servers: []schema.Server{live}}
	surface.Arrange(func(piName string) bool {
		if owner, ok := s.owners[piName]; ok {
			return owner != live.Name
		}
		return slices.ContainsFunc(longer, func(prefix string) bool { return strings.HasPrefix(piName, prefix) })
	})
	return surface.Servers[0]
}

// follow gives pi the live surface.
func (s *server) follow(live schema.Server, shares map[string]jsontext.Value) {
	declared := declare.Of(live)
	routes := s.routesOf(live)
	s.mu.Lock()
	s.view = view{surface: live, routes: routes, shares: shares != nil}
	s.mu.Unlock()
	s.send(event{Type: "declare", Value: declaration{declared, shares}})
	for _, tool := range declared.Tools {
		if len(tool.Warnings) > 0 {
			s.notice("%s: %s", tool.Name, strings.Join(tool.Warnings, "; "))
		}
	}
}

// compare records how the live surface differs from the lock, and tells the
// user the first time that it does. The model is told nothing.
func (s *server) compare(live schema.Server) {
	drifted := differences(*s.locked, live)
	s.mu.Lock()
	tell := len(drifted) > 0 && !s.warned
	s.drifted, s.warned = drifted, s.warned || tell
	s.mu.Unlock()
	if !tell {
		return
	}
	effect := "The model still sees only the locked surface"
	if s.policy == schema.DriftBlock {
		effect += ", and calls to changed tools are refused"
	}
	s.notice("server %q has drifted from the lock: %s. %s. Review it with pibridge diff, and accept it with pibridge generate and /reload.",
		s.entry.Name, describeDrift(drifted), effect)
}

// differences matches tools and prompts by the server's names for them, since
// a new tool can change another's pi name.
func differences(locked, live schema.Server) map[string]string {
	type item struct {
		label      string
		definition jsontext.Value
	}
	index := func(server schema.Server) map[string]item {
		items := map[string]item{}
		for _, tool := range server.Tools {
			items["tool "+tool.Name] = item{tool.PiName, tool.Definition}
		}
		for _, prompt := range server.Prompts {
			items["prompt "+prompt.Name] = item{"/" + prompt.PiName, prompt.Definition}
		}
		return items
	}
	before, after := index(locked), index(live)
	drifted := map[string]string{}
	for key, now := range after {
		if _, ok := before[key]; !ok {
			drifted[now.label] = "new"
		}
	}
	for key, was := range before {
		switch now, ok := after[key]; {
		case !ok:
			drifted[was.label] = "gone"
		case !schema.SameJSON(was.definition, now.definition):
			drifted[was.label] = "changed"
		default:
			delete(drifted, was.label)
		}
	}
	if locked.Instructions != live.Instructions {
		drifted["instructions"] = "changed"
	}
	return drifted
}

func describeDrift(drifted map[string]string) string {
	changes := make([]string, 0, len(drifted))
	for name, how := range drifted {
		changes = append(changes, fmt.Sprintf("%s (%s)", name, how))
	}
	slices.Sort(changes)
	if len(changes) > maxNamed {
		changes = append(changes[:maxNamed], fmt.Sprintf("and %d more", len(drifted)-maxNamed))
	}
	return strings.Join(changes, ", ")
}
