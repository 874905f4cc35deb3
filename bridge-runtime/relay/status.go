package relay

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/pibridge/pibridge/schema"
)

// maxListed is how many of each server's tools the overview names.
const maxListed = 6

// status returns the text of /bridge: every server, or all of one.
func (r *relay) status(req request) (string, error) {
	names := slices.Sorted(maps.Keys(r.servers))
	limit := maxListed
	switch {
	case len(names) == 0:
		return "No MCP servers are configured.", nil
	case req.Server != "" && r.servers[req.Server] == nil:
		return "", fmt.Errorf("there is no server %q; the servers are %s", req.Server, strings.Join(names, ", "))
	case req.Server != "":
		names, limit = []string{req.Server}, schema.MaxTools
	}
	inPi := r.piServers()
	var lines []string
	for _, name := range names {
		lines = append(lines, r.servers[name].describe(limit)...)
		if file := inPi[schema.Identifier(name)]; file != "" {
			lines = append(lines, "  pi's own MCP client also has this server, in "+file+"; remove it from one of the two")
		}
	}
	return schema.Visible(strings.Join(lines, "\n")), nil
}

func (s *server) describe(limit int) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	state, lastErr := "not started", s.lastErr
	switch {
	case s.conn != nil && s.conn.Err() == nil:
		state = "connected"
	case s.attempt != nil:
		state = "connecting"
	case s.conn != nil:
		state, lastErr = "failed", s.conn.Err()
	case lastErr != nil || s.entry.Problem != "":
		state = "failed"
	}
	kind := "session"
	if s.locked != nil {
		kind = "locked, on drift " + string(s.policy)
	}
	tools := slices.Sorted(maps.Keys(s.routes))
	lines := []string{fmt.Sprintf("%s: %s (%s), %s", s.entry.Name, state, kind, schema.Count(len(tools), "tool"))}
	for i, name := range tools {
		tools[i] = strings.TrimPrefix(name, schema.Namespace(s.entry.Name)+"__")
	}
	if len(tools) > limit {
		tools = append(tools[:limit], "… (/bridge "+s.entry.Name+" lists all)")
	}
	if len(tools) > 0 {
		lines = append(lines, "  "+strings.Join(tools, ", "))
	}
	if len(s.drifted) > 0 {
		lines = append(lines, "  drift: "+describeDrift(s.drifted))
	}
	if s.entry.Problem != "" {
		lines = append(lines, "  last error: "+s.entry.Problem)
	} else if lastErr != nil {
		lines = append(lines, "  last error: "+strings.ReplaceAll(lastErr.Error(), "\n", "\n    "))
	}
	return lines
}

// piServers returns the file of each server that pi's own client has enabled,
// by the identifier in its tools' names.
func (r *relay) piServers() map[string]string {
	agent := os.Getenv("PI_CODING_AGENT_DIR")
	if agent == "" {
		agent = filepath.Join(os.Getenv("HOME"), ".pi", "agent")
	}
	found := map[string]string{}
	for _, file := range []string{filepath.Join(agent, "mcp.json"), filepath.Join(r.hello.Cwd, ".pi", "mcp.json")} {
		var parsed struct {
			Servers map[string]struct {
				Enabled *bool `json:"enabled"`
			} `json:"mcpServers"`
		}
		data, _ := os.ReadFile(file)
		_ = json.Unmarshal(data, &parsed, schema.Lenient()) // pi reports on its own files
		for name, server := range parsed.Servers {
			found[schema.Identifier(name)] = file
			if server.Enabled != nil && !*server.Enabled {
				delete(found, schema.Identifier(name))
			}
		}
	}
	return found
}

func (s *server) reconnect(ctx context.Context) (string, error) {
	s.disconnect()
	if _, err := s.connection(ctx); err != nil {
		return "", err
	}
	return s.status(request{Server: s.entry.Name})
}
