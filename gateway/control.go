package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/gateway/profile"
	"github.com/pibridge/pibridge/gateway/store"
	"github.com/pibridge/pibridge/schema"
)

// controlPath begins each request on the control socket. A gateway may be of
// another release than the command that talks to it.
const controlPath = "/v1/"

// A Visitor is the user's side of a request on the control socket. Whatever
// the request starts gets this environment, not the gateway's.
type Visitor struct {
	Dir string   `json:"cwd"`
	Env []string `json:"env"`
	// Servers is from config.Encode, or empty.
	Servers string `json:"servers"`
}

type controlRequest struct {
	Visitor
	Input jsontext.Value `json:"input"`
}

// RootInput asks for a root. One without an adapter is a host's to start.
type RootInput struct {
	Adapter string `json:"adapter"`
	Label   string `json:"label"`
	Prompt  string `json:"prompt"`
	// Files are those that the visitor's servers came from.
	Files []string `json:"files"`
	// Limits is nil for a root that does not supervise.
	Limits *store.Limits `json:"limits"`
}

func (g *Gateway) controlHandler() http.Handler {
	mux := http.NewServeMux()
	for name, run := range map[string]operation{
		"token":  decoding((*Gateway).mint),
		"start":  decoding((*Gateway).startRoot),
		"prompt": decoding((*Gateway).agentPrompt),
		"stop":   decoding((*Gateway).agentKill),
		"retry":  decoding((*Gateway).retry),
	} {
		mux.HandleFunc("POST "+controlPath+name, func(w http.ResponseWriter, r *http.Request) {
			value, err := g.control(r, run)
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
				value = asRefusal(err)
			}
			_, _ = w.Write(encode(value))
		})
	}
	return mux
}

func (g *Gateway) control(r *http.Request, run operation) (any, error) {
	var req controlRequest
	if err := json.UnmarshalRead(io.LimitReader(r.Body, maxRequest), &req, schema.Lenient()); err != nil {
		return nil, err
	}
	servers, err := loadServers(req.Servers, req.Dir)
	if err != nil {
		return nil, err
	}
	visitor := &setting{Parent: profile.Parent{Dir: req.Dir}, env: req.Env, servers: servers}
	return run(g, r.Context(), call{visitor: visitor, progress: func(string) {}, connected: func() bool { return false }}, req.Input)
}

// mint adds a root for a host, and returns a config file that holds its entry.
func (g *Gateway) mint(_ context.Context, c call, in *RootInput) (any, error) {
	if err := checkLabel(in.Label); err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || in.Limits == nil {
		return nil, errClosed
	}
	s := g.host(*in.Limits, c.visitor.Dir, c.visitor.env)
	s.Label = in.Label
	if err := g.record(s); err != nil {
		g.end(s, ending{status: store.Error})
		return nil, err
	}
	g.announce()
	entry := g.entry(s.life.token)
	return map[string]any{"sessionId": s.ID, "config": map[string]any{"mcpServers": map[string]any{Name: map[string]any{
		"type": entry.Transport, "url": entry.URL, "headers": entry.Headers, "required": true, "shareSession": true,
	}}}}, nil
}

func (g *Gateway) startRoot(_ context.Context, c call, in *RootInput) (any, error) {
	_, err := installedAdapter(in.Adapter, c.visitor.env)
	if err = errors.Join(err, checkLabel(in.Label)); err == nil && in.Prompt != "" {
		err = checkPrompt(in.Prompt)
	}
	if err != nil {
		return nil, err
	}
	p := &plan{
		Descriptor: store.Descriptor{Adapter: in.Adapter, Label: in.Label, Role: executor},
		request:    store.Request{Prompt: in.Prompt, Dir: c.visitor.Dir},
		sources:    store.Sources{Files: in.Files, Dir: c.visitor.Dir},
	}
	if in.Limits != nil {
		p.Role, p.request.Limits = supervisor, *in.Limits
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	s, err := g.createRoot(p, *c.visitor)
	if err != nil {
		return nil, err
	}
	// A root that cannot start is better reported now than by a later wait.
	if _ = g.await(g.ctx, func() bool { return s.Status != store.Starting }); s.Status == store.Error && s.Thread == "" {
		return nil, errors.New(s.Reason)
	}
	return s.Descriptor, nil
}

// Control sends one request to a gateway's control socket, and decodes the answer into result.
func Control(ctx context.Context, folder store.Folder, gateway, action string, visitor Visitor, input, result any) error {
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return folder.Dial(ctx, gateway) },
	}
	body := bytes.NewReader(encode(controlRequest{visitor, encode(input)}))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://gateway"+controlPath+action, body)
	if err != nil {
		return err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("the gateway did not answer: %w", err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return json.UnmarshalRead(resp.Body, result, schema.Lenient())
	case http.StatusBadRequest:
		var refused refusal
		if err := json.UnmarshalRead(resp.Body, &refused, schema.Lenient()); err != nil {
			return err
		}
		return &refused
	default:
		return fmt.Errorf("the gateway is of another release, and answered %s: restart it", resp.Status)
	}
}
