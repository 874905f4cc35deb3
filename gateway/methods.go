package gateway

import (
	"context"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pibridge/pibridge/gateway/store"
	"github.com/pibridge/pibridge/schema"
)

const (
	// panelCapability is for a person's view of the tree. Its methods begin with its name.
	panelCapability = "pibridge/agents"
	// longPoll is how long a request may wait for news, below any client's time-out.
	longPoll = 25 * time.Second
	// framePause keeps a busy tree from redrawing the panel more than ten times a second.
	framePause = 100 * time.Millisecond
)

// rawParams and rawResult take the custom methods past the SDK's own encoding.
type rawParams struct {
	mcp.ParamsBase
	input jsontext.Value
}

func (p *rawParams) UnmarshalJSON(data []byte) error {
	var members struct {
		Meta mcp.Meta       `json:"_meta"`
		Rest jsontext.Value `json:",embed"` //nolint:staticcheck // it knows only the option's former name
	}
	err := json.Unmarshal(data, &members, schema.Lenient())
	p.Meta, p.input = members.Meta, members.Rest
	return err
}

type rawResult struct {
	mcp.ResultBase
	value any
}

func (r *rawResult) MarshalJSON() ([]byte, error) { return encode(r.value), nil }

// addMethods serves what a hosted root's extension asks for, which no model sees.
func (e *endpoint) addMethods() {
	for method, run := range map[string]operation{
		inboxCapability:             decoding((*Gateway).inbox),
		panelCapability + "/watch":  decoding((*Gateway).watch),
		panelCapability + "/peek":   decoding((*Gateway).agentOutput),
		panelCapability + "/prompt": decoding((*Gateway).agentPrompt),
		panelCapability + "/stop":   decoding((*Gateway).agentKill),
		panelCapability + "/retry":  decoding((*Gateway).retry),
		panelCapability + "/clear":  decoding((*Gateway).clear),
		panelCapability + "/usage":  decoding((*Gateway).usage),
	} {
		// The one error is for a name that MCP has taken.
		_ = mcp.AddReceivingCustomMethod(e.server, method, func(ctx context.Context, _ *mcp.ServerSession, params *rawParams) (*rawResult, error) {
			if params == nil {
				params = &rawParams{}
			}
			c := call{caller: e.s, byUser: true, progress: func(string) {}, connected: func() bool { return false }}
			value, err := run(e.g, ctx, c, params.input)
			if err != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error(), Data: []byte(encode(asRefusal(err)))}
			}
			return &rawResult{value: value}, nil
		})
	}
}

type watchInput struct {
	After string `json:"after"`
}

type view struct {
	Cursor   string             `json:"cursor"`
	Sessions []store.Descriptor `json:"sessions"`
	Total    store.Row          `json:"total"`
}

func (g *Gateway) watch(ctx context.Context, c call, in *watchInput) (any, error) {
	if in.After != "" {
		time.Sleep(framePause)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	var v view
	poll, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	_ = g.await(poll, func() bool {
		v = view{Sessions: c.caller.descendants(func(s *session) bool { return s.any(func(s *session) bool { return !s.Cleared }) })}
		v.Total = c.caller.tally().Total
		v.Cursor = cursor(v.Sessions)
		return v.Cursor != in.After
	})
	return v, nil
}

func (s *session) tally() store.Usage {
	var records []store.Record
	for below := range s.all() {
		records = append(records, below.Record)
	}
	return store.Tally(records)
}

func (g *Gateway) usage(_ context.Context, c call, _ *struct{}) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return c.caller.tally(), nil
}

// clear takes finished sessions off the panel, and closes their processes.
func (g *Gateway) clear(_ context.Context, c call, in *target) (any, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	top := c.caller
	if in.name() != "" {
		var err error
		if top, err = g.find(c.caller, in.name()); err != nil {
			return nil, err
		}
	}
	finished := slices.DeleteFunc(slices.Collect(top.all()), func(s *session) bool { return s == c.caller || s.Cleared || !s.idle() })
	for _, s := range finished {
		s.Cleared = true
		g.end(s, ending{status: store.Exited})
		g.save(s)
	}
	return map[string]int{"cleared": len(finished)}, nil
}

// cursor stands for a value, so that a long poll can wait for any other.
func cursor(value any) string {
	sum := fnv.New64a()
	_, _ = sum.Write(encode(value))
	return strconv.FormatUint(sum.Sum64(), 36)
}
