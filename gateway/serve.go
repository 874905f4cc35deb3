package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/gateway/acp"
	"github.com/pibridge/pibridge/gateway/profile"
	"github.com/pibridge/pibridge/schema"
)

const (
	sessionCapability = "pibridge/session"
	// requestHeader ties a call to its HTTP request. The SDK does not, as a
	// dropped connection is no cancellation, but a result sent there is lost.
	requestHeader = "Pibridge-Request"
	// maxRequest leaves room for the longest prompt with every character escaped.
	maxRequest = 8 * maxPrompt
)

// An endpoint is the MCP server that one token reaches. Each has its own, so
// that its tools and instructions are the session's, and no MCP session is shared.
type endpoint struct {
	g       *Gateway
	s       *session
	l       *life
	server  *mcp.Server
	handler http.Handler
	starts  bool // whether it offers agent_start

	refreshing     sync.Mutex
	stamp, offered string
}

func (g *Gateway) serveMCP(w http.ResponseWriter, r *http.Request) {
	if origin := r.Header.Get("Origin"); origin != "" && origin != g.origin {
		http.Error(w, "requests from web pages are refused", http.StatusForbidden)
		return
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	e := g.endpointOf(token)
	if e == nil {
		http.Error(w, "the token is missing, or its session has ended; `pibridge sessions token` makes one", http.StatusUnauthorized)
		return
	}
	id := random(8)
	r.Header.Set(requestHeader, id)
	g.requests.Store(id, r.Context())
	defer g.requests.Delete(id)
	e.handler.ServeHTTP(w, r)
}

func (g *Gateway) endpointOf(token string) *endpoint {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.tokens[sha256.Sum256([]byte(token))]
	if s == nil {
		return nil
	}
	if s.life.endpoint == nil {
		s.life.endpoint = g.newEndpoint(s)
	}
	return s.life.endpoint
}

func (g *Gateway) newEndpoint(s *session) *endpoint {
	e := &endpoint{g: g, s: s, l: s.life, starts: slices.Contains(s.Request.Limits.Tools, agentStart)}
	version := map[string]int{"version": 1}
	experimental := map[string]any{sessionCapability: version}
	if s.Hosted {
		experimental[inboxCapability], experimental[panelCapability] = version, version
	}
	e.server = mcp.NewServer(&mcp.Implementation{Name: Name, Version: "1"}, &mcp.ServerOptions{
		Instructions: s.roleText(),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}, Experimental: experimental},
	})
	for _, t := range tools() {
		if t.name != agentStart && slices.Contains(s.Request.Limits.Tools, t.name) {
			e.add(t)
		}
	}
	if e.starts {
		e.offer(s.setting.Parent, &s.setting.problems)
	}
	if s.Hosted {
		e.addMethods()
	}
	e.server.AddReceivingMiddleware(e.receive)
	e.handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return e.server },
		&mcp.StreamableHTTPOptions{MaxRequestBodyBytes: maxRequest, PropagateRequestCancellation: true})
	return e
}

func (e *endpoint) add(t tool) {
	e.server.AddTool(t.declaration(), func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return toolResult(t.run(e.g, ctx, e.callOf(ctx, req), req.Params.Arguments)), nil
	})
}

func (e *endpoint) callOf(ctx context.Context, req *mcp.CallToolRequest) call {
	sent := 0.0
	return call{
		caller: e.s,
		progress: func(text string) {
			if token := req.Params.GetProgressToken(); token != nil {
				sent++
				_ = req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: sent, Message: text})
			}
		},
		connected: func() bool {
			request, _ := e.g.requests.Load(req.Extra.Header.Get(requestHeader))
			open, ok := request.(context.Context)
			return ok && open.Err() == nil
		},
	}
}

// receive is passed by every request. It learns about the caller, refuses a
// tool that is not the caller's, and ends the request with the caller's life.
func (e *endpoint) receive(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if mcp.HasParams(req) {
			if err := e.learn(req.GetParams().GetMeta()[sessionCapability]); err != nil {
				return nil, fmt.Errorf("_meta[%q]: %w", sessionCapability, err)
			}
		}
		if called, ok := req.(*mcp.CallToolRequest); ok && called.Params != nil {
			e.g.mu.Lock()
			err := e.s.permitted(called.Params.Name)
			e.g.mu.Unlock()
			if err != nil {
				return toolResult(nil, err), nil
			}
		}
		if method == "tools/list" || method == inboxCapability {
			e.refresh()
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(e.l.ctx, cancel)()
		return next(ctx, method, req)
	}
}

// sessionMeta is what a bridge says of its pi with each request.
type sessionMeta struct {
	profile.Parent
	SessionFile string `json:"sessionFile"`
	Extension   string `json:"extension"`
	Servers     string `json:"servers"`
}

func (e *endpoint) learn(described any) error {
	if described == nil {
		return nil
	}
	var meta sessionMeta
	if err := json.Unmarshal(encode(described), &meta, schema.Lenient()); err != nil {
		return err
	}
	servers, err := loadServers(meta.Servers, meta.Dir)
	if err != nil {
		return err
	}
	_, _ = e.g.db() // waited for without the lock
	e.g.mu.Lock()
	defer e.g.mu.Unlock()
	s, own := e.s, &e.s.setting
	if s.life != e.l {
		return nil
	}
	meta.Dir = cmp.Or(meta.Dir, own.Dir)
	if s.Hosted {
		own.servers = servers
	} else { // a child has no say in what it may hand down
		meta.Tools, meta.Approved = own.Tools, own.Approved
	}
	moved := own.transcript != meta.SessionFile
	own.Parent, own.transcript, own.extension = meta.Parent, meta.SessionFile, meta.Extension
	own.keyProvider = cmp.Or(own.keyProvider, provider(meta.Model))
	if s.Hosted && (moved || s.Model != meta.Model) {
		s.Thread, s.Model = meta.SessionFile, meta.Model
		e.g.save(s)
		e.g.adoptChildren(s)
	}
	return nil
}

func loadServers(encoded, dir string) ([]config.Entry, error) {
	if encoded == "" {
		return nil, nil
	}
	loaded, err := config.Load(config.Sources{Inline: encoded, Dir: dir})
	return loaded.Entries, err
}

// refresh keeps agent_start's choices true to the files. The SDK tells clients of a change.
func (e *endpoint) refresh() {
	if !e.starts {
		return
	}
	e.refreshing.Lock()
	defer e.refreshing.Unlock()
	e.g.mu.Lock()
	parent, problems := e.s.setting.Parent, e.s.setting.problems
	e.g.mu.Unlock()
	before := problems
	if e.offer(parent, &problems); !slices.Equal(before, problems) {
		e.g.mu.Lock()
		defer e.g.mu.Unlock()
		e.s.setting.problems = problems
		e.g.announce()
	}
}

// offer declares agent_start, unless that would change nothing.
func (e *endpoint) offer(parent profile.Parent, problems *[]string) {
	adapters, err := acp.Load()
	installed := adapters.Installed()
	stamp := fmt.Sprint(profile.Stamp(parent), installed, err)
	if stamp == e.stamp {
		return
	}
	catalog := profile.Load(parent)
	e.stamp, *problems = stamp, nil
	for _, problem := range catalog.Problems {
		*problems = append(*problems, "skipped the profile "+problem)
	}
	if err != nil {
		*problems = append(*problems, err.Error())
	}
	if start := tools()[0]; e.offered != offering(catalog, installed) {
		e.offered = offering(catalog, installed)
		start.properties = e.offered
		e.add(start)
	}
}

func (e *endpoint) close() {
	for client := range e.server.Sessions() {
		_ = client.Close()
	}
}
