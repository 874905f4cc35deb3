package gateway

import (
	"cmp"
	"context"

	"github.com/pibridge/pibridge/gateway/store"
)

// defaultLines is how much of a log agent_output gives unless told.
const defaultLines = 40

type outputInput struct {
	target
	LastN int `json:"lastN"`
}

type output struct {
	SessionID string `json:"sessionId"`
	store.Descriptor
	OutputFile string   `json:"outputFile,omitempty"`
	Lines      []string `json:"lines"`
	Writing    string   `json:"writing,omitempty"`
	Output     []string `json:"output"`
}

func (g *Gateway) agentOutput(_ context.Context, c call, in *outputInput) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s, err := g.find(c.caller, in.name())
	if err != nil {
		return nil, err
	}
	lines, err := g.opts.Folder.Tail(s.ID, cmp.Or(max(in.LastN, 0), defaultLines))
	if err == nil && !c.byUser {
		g.collected(c, s)
	}
	return output{s.ID, s.Descriptor, s.OutputFile, lines, s.writing, store.Lines(s.Output)}, err
}

type listInput struct {
	OnlyAlive bool `json:"onlyAlive"`
}

func (in *listInput) shows(s *session) bool {
	return s.any(func(s *session) bool { return s.life != nil || !in.OnlyAlive })
}

func (g *Gateway) sessionList(_ context.Context, c call, in *listInput) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return map[string]any{"sessions": c.caller.descendants(in.shows)}, nil
}

func (s *session) descendants(shown func(*session) bool) []store.Descriptor {
	list := []store.Descriptor{}
	for below := range s.all() {
		if below != s && shown(below) {
			list = append(list, below.Descriptor)
		}
	}
	return list
}

type node struct {
	store.Descriptor
	Children []node `json:"children"`
}

func (g *Gateway) sessionTree(_ context.Context, c call, in *listInput) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var grow func(*session) []node
	grow = func(s *session) (nodes []node) {
		for _, child := range s.children {
			if in.shows(child) {
				nodes = append(nodes, node{child.Descriptor, grow(child)})
			}
		}
		return nodes
	}
	return map[string]any{"tree": []node{{c.caller.Descriptor, grow(c.caller)}}}, nil
}
