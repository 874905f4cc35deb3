package acp

import (
	"cmp"
	"context"
	stdjson "encoding/json"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pibridge/pibridge/gateway/driver"
)

// A turn is what has been seen since a prompt was sent.
type turn struct {
	ctx     context.Context
	writing strings.Builder
	said    string                       // the last whole message
	calls   map[sdk.ToolCallId]*toolCall // those still running
	refused string                       // a refusal that nothing has followed yet
	counted bool                         // tokens came with the updates
}

// A toolCall is as much as the agent has told of one.
type toolCall struct {
	name, title string
	kind        sdk.ToolKind
}

// handle serves the agent's messages. pibridge declares no file, terminal or
// dialog capability, so the agent uses its own tools.
func (a *agent) handle(_ context.Context, method string, params stdjson.RawMessage) (any, *sdk.RequestError) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch method {
	case sdk.ClientMethodSessionUpdate:
		var n sdk.SessionNotification
		if stdjson.Unmarshal(params, &n) == nil && a.turn != nil && n.SessionId == a.thread.Session {
			a.update(a.turn, n.Update)
		}
		return nil, nil
	case sdk.ClientMethodSessionRequestPermission:
		var request sdk.RequestPermissionRequest
		if err := stdjson.Unmarshal(params, &request); err != nil {
			return nil, sdk.NewInvalidParams(err.Error())
		}
		return sdk.RequestPermissionResponse{Outcome: a.answer(request)}, nil
	}
	return nil, sdk.NewMethodNotFound(method)
}

func (a *agent) update(t *turn, u sdk.SessionUpdate) {
	switch {
	case u.AgentMessageChunk != nil:
		a.write(t, u.AgentMessageChunk)
	case u.ToolCall != nil:
		a.endMessage(t)
		c := &toolCall{name: toolName(u.ToolCall.Name, u.ToolCall.Meta), title: u.ToolCall.Title, kind: u.ToolCall.Kind}
		if t.calls[u.ToolCall.ToolCallId] == nil {
			a.report(driver.Event{Kind: driver.ToolCalled, Text: cmp.Or(c.title, c.name)})
		}
		t.calls[u.ToolCall.ToolCallId], t.refused = c, ""
		a.advance(t, u.ToolCall.ToolCallId, u.ToolCall.Status)
	case u.ToolCallUpdate != nil:
		status, _ := u.ToolCallUpdate.Status.Value()
		a.advance(t, u.ToolCallUpdate.ToolCallId, status)
	case u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Currency == "USD":
		total := u.UsageUpdate.Cost.Amount
		if total < a.thread.Cost { // the agent has begun to count afresh
			a.thread.Cost = 0
		}
		a.spend(driver.Usage{CostUSD: total - a.thread.Cost})
		a.thread.Cost = total
	}
}

func (a *agent) write(t *turn, chunk *sdk.SessionUpdateAgentMessageChunk) {
	if text := chunk.Content.Text; text != nil && text.Text != "" {
		t.writing.WriteString(text.Text)
		t.refused = ""
		a.report(driver.Event{Kind: driver.Writing, Text: text.Text})
	}
	// qwen counts each model response on an empty chunk, with the cached tokens inside the input.
	var counts sdk.Usage
	if chunk.Meta.Get("usage", &counts) == nil && counts.TotalTokens > 0 {
		spent := usage(counts)
		spent.Input = max(0, spent.Input-spent.CacheRead)
		t.counted = true
		a.spend(spent)
	}
}

// advance notes the end of a tool call. ACP does not mark model responses, so
// a step ends when no call is left running.
func (a *agent) advance(t *turn, id sdk.ToolCallId, status sdk.ToolCallStatus) {
	if t.calls[id] == nil || status != sdk.ToolCallStatusCompleted && status != sdk.ToolCallStatusFailed {
		return
	}
	if delete(t.calls, id); len(t.calls) == 0 {
		a.report(driver.Event{Kind: driver.Stepped})
	}
}

func (a *agent) endMessage(t *turn) {
	if text := t.writing.String(); strings.TrimSpace(text) != "" {
		t.said = text
		a.report(driver.Event{Kind: driver.Said, Text: text})
	}
	t.writing.Reset()
}

func (a *agent) spend(spent driver.Usage) {
	if spent != (driver.Usage{}) {
		a.report(driver.Event{Kind: driver.Spent, Model: strings.TrimSuffix(a.name+"/"+a.model, "/"), Usage: spent})
	}
}

func usage(u sdk.Usage) driver.Usage {
	return driver.Usage{
		Input: u.InputTokens, Output: u.OutputTokens,
		CacheRead: *cmp.Or(u.CachedReadTokens, new(int64)), CacheWrite: *cmp.Or(u.CachedWriteTokens, new(int64)),
	}
}

// toolName finds a tool's name. ACP gained a field for it late, so qwen and
// Claude Code each have a place of their own. A title is no substitute: the
// model often writes it.
func toolName(standard *string, meta sdk.Meta) string {
	var qwen string
	var claude struct {
		ToolName string `json:"toolName"`
	}
	_, _ = meta.Get("toolName", &qwen), meta.Get("claudeCode", &claude) // at most one is there
	return cmp.Or(*cmp.Or(standard, new(string)), qwen, claude.ToolName)
}
