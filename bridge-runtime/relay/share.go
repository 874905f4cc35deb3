package relay

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/bridge-runtime/config"
	"github.com/pibridge/pibridge/schema"
)

// sessionCapability is declared by a server that starts agents like the one
// that calls it. It is also the key in _meta that describes the caller.
const sessionCapability = "pibridge/session"

func (s *server) sharing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shares
}

// withSession adds the session to params, for a server that shares it. The
// other servers' entries hold secrets, which is why an entry has to opt in.
func (s *server) withSession(params jsontext.Value, session map[string]jsontext.Value) (jsontext.Value, error) {
	if session == nil || !s.sharing() {
		return params, nil
	}
	var others []config.Entry
	for _, name := range slices.Sorted(maps.Keys(s.servers)) {
		if entry := s.servers[name].entry; !entry.ShareSession && entry.Transport != "" {
			others = append(others, entry)
		}
	}
	described := map[string]any{"extension": s.hello.Extension, "servers": config.Encode(others)}
	for key, value := range session {
		described[key] = value
	}
	var members map[string]jsontext.Value
	if err := json.Unmarshal(params, &members, schema.Lenient()); err != nil || members == nil {
		return nil, errors.New("the params are no object")
	}
	meta, err := json.Marshal(map[string]any{sessionCapability: described}, schema.Lenient())
	if err != nil {
		return nil, err
	}
	members["_meta"] = meta
	return json.Marshal(members, schema.Lenient())
}

// request passes any MCP request to a server that shares the session. The
// extension uses it for that server's other capabilities.
func (s *server) request(ctx context.Context, req request) (jsontext.Value, error) {
	_, raw, err := s.deliver(ctx, req, func() (string, jsontext.Value, error) {
		if !s.sharing() {
			return "", nil, errors.New("it does not share the session")
		}
		return req.Name, req.Params, nil
	})
	return raw, err
}

// relist declares the server's tools afresh. What a server offers can depend on
// what a request has just told it of the session.
func (s *server) relist(ctx context.Context) error {
	s.mu.Lock()
	s.stale = true
	s.mu.Unlock()
	s.catchUp(ctx)
	return ctx.Err()
}
