package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"

	"github.com/pibridge/pibridge/gateway/driver"
)

// cancelInterval is the pause between requests to cancel one turn.
const cancelInterval = 500 * time.Millisecond

// An agent is one ACP session in one process.
type agent struct {
	process   *driver.Process
	conn      *sdk.Connection
	name      string
	policy    policy
	report    func(driver.Event)
	resumable bool
	model     string
	// preamble is the instructions, until they have been sent with a prompt.
	// Most agents take no system prompt from their client.
	preamble string

	mu     sync.Mutex
	thread thread
	turn   *turn // nil between turns, when updates are a replay or a stray
}

// Run implements driver.Agent.
func (a *agent) Run(ctx context.Context, prompt string) driver.Outcome {
	if ctx.Err() != nil {
		return driver.Outcome{Stop: driver.Interrupted}
	}
	t := &turn{ctx: ctx, calls: map[sdk.ToolCallId]*toolCall{}}
	a.mu.Lock()
	a.turn = t
	session := a.thread.Session
	a.mu.Unlock()

	finished := make(chan struct{})
	var cancelling sync.WaitGroup
	cancelling.Go(func() { a.cancelOnDone(ctx, session, finished) })
	// The answer to a cancelled prompt is what says that the agent is free again.
	response, err := call[sdk.PromptResponse](context.WithoutCancel(ctx), a, sdk.AgentMethodSessionPrompt,
		sdk.PromptRequest{SessionId: session, Prompt: []sdk.ContentBlock{sdk.TextBlock(a.frame(prompt))}})
	close(finished)
	cancelling.Wait()

	a.mu.Lock()
	defer a.mu.Unlock()
	a.turn = nil
	a.endMessage(t)
	if response.Usage != nil && !t.counted {
		a.spend(usage(*response.Usage))
	}
	return t.outcome(response.StopReason, err)
}

// cancelOnDone interrupts the turn when ctx ends. It asks again until the turn
// is over, because an agent ignores a cancel that overtakes its prompt.
func (a *agent) cancelOnDone(ctx context.Context, session sdk.SessionId, finished <-chan struct{}) {
	select {
	case <-finished:
		return
	case <-ctx.Done():
	}
	for {
		// If the process is gone, the prompt fails and says so.
		_ = a.conn.SendNotification(context.WithoutCancel(ctx), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: session})
		select {
		case <-finished:
			return
		case <-time.After(cancelInterval):
		}
	}
}

// frame puts the unsent instructions before a prompt, and keeps one that starts
// with a slash from running as a command.
func (a *agent) frame(prompt string) string {
	preamble := a.preamble
	a.preamble = ""
	if preamble != "" {
		return "<instructions>\n" + preamble + "\n</instructions>\n\n" + prompt
	}
	if strings.HasPrefix(strings.TrimSpace(prompt), "/") {
		return "Message:\n" + prompt
	}
	return prompt
}

func (t *turn) outcome(reason sdk.StopReason, err error) driver.Outcome {
	out := driver.Outcome{Text: t.said, Stop: driver.Failed, Err: err}
	switch {
	case reason == sdk.StopReasonCancelled, err != nil && t.ctx.Err() != nil:
		out.Stop, out.Err = driver.Interrupted, nil
	case err != nil:
	case reason == sdk.StopReasonMaxTokens, reason == sdk.StopReasonMaxTurnRequests:
		out.Stop = driver.Truncated
	case reason == sdk.StopReasonRefusal:
		out.Err = errors.New("the model refused to go on")
	case t.refused != "": // qwen gives up at a refusal, and calls that a normal end
		out.Err = errors.New("the agent stopped when it was refused " + t.refused)
	default:
		out.Stop = driver.Completed
	}
	return out
}

// Steer implements driver.Agent. ACP has no way to add to a running turn.
func (*agent) Steer(string) bool { return false }

// Thread implements driver.Agent.
func (a *agent) Thread() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	data, err := json.Marshal(a.thread)
	if err != nil || !a.resumable {
		return ""
	}
	return string(data)
}

func (a *agent) note(format string, args ...any) {
	a.report(driver.Event{Kind: driver.Noted, Text: fmt.Sprintf(format, args...)})
}
