package profile

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pibridge/pibridge/schema"
)

const (
	// gatewayPrefix starts the gateway's own tools. A child's role decides
	// those, so here they are neither granted nor missed.
	gatewayPrefix = "mcp__agents__"
	// readOnlyPrefix limits a pattern to the bridged tools marked read-only.
	readOnlyPrefix = "readonly:"
	webModule      = "web"
)

func defaultTools() []string { return []string{"read", "bash", "edit", "write"} }
func builtinTools() []string { return append(defaultTools(), "grep", "find", "ls") }

type toolRequest struct {
	wanted, denied []string
	// byCall makes a tool beyond the parent's allowlist an error. A profile is
	// written for any parent, so it only loses that tool.
	byCall bool
}

// A toolbox is every tool that a child of one parent could be given.
type toolbox struct {
	names    []string // sorted
	readOnly []string
	modules  map[string]string
}

// chooseTools sets the snapshot's Tools and Modules.
func (p Parent) chooseTools(s *Snapshot, r toolRequest) error {
	if r.wanted == nil && r.denied == nil && p.Tools == nil {
		return nil
	}
	box := p.toolbox()
	chosen, err := p.wantedTools(s, box, r)
	if err != nil {
		return err
	}
	for _, entry := range r.denied {
		entry, _, _ = strings.Cut(entry, "(") // pi cannot deny a part of a tool
		denied, _ := box.match(entry)
		chosen = slices.DeleteFunc(chosen, func(name string) bool { return slices.Contains(denied, name) })
	}
	slices.Sort(chosen)
	s.Tools = append([]string{}, slices.Compact(chosen)...)
	s.Modules = box.modules
	maps.DeleteFunc(s.Modules, func(name, _ string) bool { return !slices.Contains(s.Tools, name) })
	for name, file := range s.Modules {
		if strings.HasPrefix(file, p.projectDir()+"/") && !strings.HasPrefix(file, p.agentDir()+"/") && !p.trustsCode() {
			return fmt.Errorf("tool %q is the project's own code (%s), and pi has not asked whether to trust this project: "+
				"the user can run /trust, or start pi with --approve", name, file)
		}
	}
	return nil
}

func (p Parent) wantedTools(s *Snapshot, box toolbox, r toolRequest) (chosen []string, err error) {
	if r.wanted == nil {
		return slices.DeleteFunc(slices.Clone(box.names), func(name string) bool {
			if p.Tools != nil {
				// Taking one tool away allows the rest, but does not turn on those that are off.
				off := p.Active != nil && !slices.Contains(p.Active, name) && !strings.HasPrefix(name, "mcp__")
				return off || !p.allows(name) || box.modules[name] != "" && !slices.Contains(p.Tools, name)
			}
			return !slices.Contains(defaultTools(), name) && !strings.HasPrefix(name, "mcp__")
		}), nil
	}
	narrowed := false
	for _, entry := range r.wanted {
		names, optional := box.match(entry)
		allowed := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !p.allows(name) })
		switch {
		case len(allowed) > 0:
			chosen = append(chosen, allowed...)
		case strings.HasPrefix(entry, gatewayPrefix), strings.HasPrefix(entry, readOnlyPrefix):
		case optional:
			s.Notes = append(s.Notes, fmt.Sprintf("tool %q is left out, as pi has nothing like it", entry))
		case len(names) == 0:
			return nil, fmt.Errorf("tool %q matches nothing: choose from %s, or add the module tools/NAME.ts", entry, box.summary(p))
		case r.byCall:
			return nil, fmt.Errorf("tool %q is outside the parent's allowlist: choose from %s", entry, box.summary(p))
		default:
			narrowed = true
			s.Notes = append(s.Notes, fmt.Sprintf("tool %q is left out, as it is outside the parent's allowlist", entry))
		}
	}
	if narrowed && len(chosen) == 0 {
		return nil, errors.New("all of its tools are outside the parent's allowlist")
	}
	return chosen, nil
}

func (p Parent) allows(name string) bool {
	return p.Tools == nil || slices.ContainsFunc(p.Tools, func(pattern string) bool { return schema.Match(pattern, name) })
}

func (p Parent) toolbox() toolbox {
	box := toolbox{modules: p.modules()}
	box.names = slices.Concat(builtinTools(), p.Registered, slices.Collect(maps.Keys(box.modules)))
	for _, tool := range p.Bridged {
		box.names = append(box.names, tool.Name)
		if tool.ReadOnly && !strings.HasPrefix(tool.Name, gatewayPrefix) {
			box.readOnly = append(box.readOnly, tool.Name)
		}
	}
	box.names = slices.DeleteFunc(box.names, func(name string) bool { return strings.HasPrefix(name, gatewayPrefix) })
	slices.Sort(box.names)
	box.names = slices.Compact(box.names)
	return box
}

// modules finds the tool modules. One may replace the shipped module, but not
// a built-in or bridged tool, whose name an allowlist takes on trust.
func (p Parent) modules() map[string]string {
	modules := map[string]string{webModule: shipped}
	for _, folder := range slices.Backward(p.folders()) {
		// Interactive pi warns about a tools folder of its own, so one inside agents serves too.
		for _, dir := range []string{filepath.Join(folder, "agents", "tools"), filepath.Join(folder, "tools")} {
			entries, _ := os.ReadDir(dir) // most users have none
			for _, entry := range entries {
				ext := filepath.Ext(entry.Name())
				name := strings.TrimSuffix(entry.Name(), ext)
				plain := name != "" && schema.Identifier(name) == strings.ReplaceAll(name, "-", "_")
				reserved := slices.Contains(builtinTools(), name) || strings.HasPrefix(name, "mcp__")
				if plain && !reserved && slices.Contains([]string{".ts", ".mts", ".js", ".mjs"}, ext) {
					modules[name] = filepath.Join(dir, entry.Name())
				}
			}
		}
	}
	return modules
}

// match returns the tools that one entry of a list stands for. An optional
// entry is known to belong to another agent, and may match nothing.
func (b toolbox) match(entry string) (names []string, optional bool) {
	glob := func(pattern string, among []string) []string {
		return slices.DeleteFunc(slices.Clone(among), func(name string) bool {
			// A module is code that runs at start-up, so it is loaded only by name.
			return !schema.Match(pattern, name) || b.modules[name] != "" && pattern != name
		})
	}
	if pattern, ok := strings.CutPrefix(entry, readOnlyPrefix); ok {
		return glob(piSpelling(pattern), b.readOnly), false
	}
	if names = glob(entry, b.names); len(names) > 0 {
		return names, false
	}
	if names = glob(piSpelling(entry), b.names); len(names) > 0 {
		return names, false
	}
	return nil, hasNoCounterpart(entry)
}

// summary lists what the parent allows, with a pattern for each server.
func (b toolbox) summary(p Parent) string {
	var names []string
	for _, name := range b.names {
		if !p.allows(name) {
			continue
		}
		if parts := strings.SplitN(name, "__", 3); len(parts) == 3 && parts[0] == "mcp" {
			name = "mcp__" + parts[1] + "__*"
		}
		names = append(names, name)
	}
	return strings.Join(slices.Compact(names), ", ")
}
