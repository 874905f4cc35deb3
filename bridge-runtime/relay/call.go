package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/bridge-runtime/conn"
	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/declare"
)

// relistWait is how long a result waits for the listing of the changes that its
// call announced.
const relistWait = 5 * time.Second

// call runs one tool call, from the model's arguments to the model's view of
// the result.
func (s *server) call(ctx context.Context, req request) (answer toolResult, err error) {
	if s.log.Enabled(ctx, slog.LevelInfo) {
		start, log := time.Now(), s.log.With("server", s.entry.Name, "tool", req.Name, "id", req.ID)
		log.Info("call", "argumentBytes", len(req.Params))
		defer func() { log.Info("answer", "took", time.Since(start), "isError", answer.IsError, "error", err) }()
	}
	method, raw, err := s.deliver(ctx, req, func() (string, jsontext.Value, error) {
		caller, err := s.admit(req.Name)
		if err != nil {
			return "", nil, err
		}
		params, err := caller.Params(req.Params)
		return caller.Method, params, err
	})
	if err != nil {
		return toolResult{}, err
	}
	// A tool that adds tools has them declared before the model's next request.
	if s.behind() {
		patient, cancel := context.WithTimeout(ctx, relistWait)
		defer cancel()
		s.catchUp(patient)
	}

	shaped := s.store.Shape(method, raw)
	answer = toolResult{Content: shaped.Content, IsError: shaped.IsError, rawBytes: len(raw)}
	if req.Whole {
		answer.Whole = raw
	}
	return answer, nil
}

// deliver connects, sends the request that compose returns, and returns its
// method and raw result. Only a request that certainly did not reach the server
// is sent again, and compose is asked anew, as the new server may differ.
func (s *server) deliver(
	ctx context.Context, req request, compose func() (string, jsontext.Value, error),
) (string, jsontext.Value, error) {
	defer req.turn.leave()
	for retried := false; ; retried = true {
		c, err := s.connection(ctx)
		if err != nil {
			return "", nil, err
		}
		method, params, err := compose()
		if err == nil {
			params, err = s.withSession(params, req.Session)
		}
		if err == nil {
			err = req.turn.wait(ctx)
		}
		if err != nil {
			return "", nil, err
		}
		raw, err := c.Call(ctx, method, params, conn.Hooks{
			Sent:     req.turn.leave,
			Progress: func(p conn.Progress) { s.send(event{Type: "progress", ID: req.ID, Text: describeProgress(p)}) },
		})
		if !retried && errors.Is(err, conn.ErrNotSent) && ctx.Err() == nil && (c.Err() != nil || s.policy == schema.DriftBlock) {
			continue
		}
		s.mu.Lock()
		if err == nil {
			s.pause = 0
		} else if ctx.Err() == nil {
			s.lastErr = err
		}
		s.mu.Unlock()
		return method, raw, err
	}
}

// admit returns the caller for a pi name, unless the drift policy forbids it.
func (s *server) admit(name string) (*declare.Caller, error) {
	s.mu.Lock()
	route, ok := s.routes[name]
	s.mu.Unlock()
	if !ok {
		return nil, fmt.Errorf("it no longer offers %s; if the extension was generated again, /reload pi", name)
	}
	return route.caller(), s.blocked(name)
}

func (s *server) blocked(name string) error {
	if s.policy != schema.DriftBlock {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if how := s.drifted[name]; how != "" {
		return fmt.Errorf("%s is blocked: it has drifted from the lock (%s). "+
			"The user can review the change with pibridge diff, and accept it with pibridge generate and /reload", name, how)
	}
	return nil
}

// warm gets a server and a validator ready while the model is still writing
// the call's arguments.
func (s *server) warm(ctx context.Context, name string) error {
	s.tasks.Go(func() { _, _ = s.admit(name) }) // the call itself reports a refusal
	_, err := s.connection(ctx)
	return err
}

// prompt fetches the messages of a prompt's slash command.
func (s *server) prompt(ctx context.Context, req request) (toolResult, error) {
	method, raw, err := s.deliver(ctx, req, func() (string, jsontext.Value, error) {
		s.mu.Lock()
		prompts := s.surface.Prompts
		s.mu.Unlock()
		i := slices.IndexFunc(prompts, func(p schema.Prompt) bool { return p.PiName == req.Name })
		if i < 0 {
			return "", nil, fmt.Errorf("it no longer offers /%s", req.Name)
		}
		params, err := declare.PromptParams(prompts[i], req.Text)
		return "prompts/get", params, errors.Join(s.blocked("/"+req.Name), err)
	})
	if err != nil {
		return toolResult{}, err
	}
	return toolResult{Content: s.store.Shape(method, raw).Content}, nil
}

func describeProgress(p conn.Progress) string {
	count := strconv.FormatFloat(p.Progress, 'f', -1, 64)
	if p.Total > 0 {
		count += "/" + strconv.FormatFloat(p.Total, 'f', -1, 64)
	}
	switch {
	case p.Message == "":
		return "Progress " + count
	case p.Total > 0:
		return schema.Visible(p.Message) + " (" + count + ")"
	default:
		return schema.Visible(p.Message)
	}
}
