package relay

import (
	"context"
	"slices"
	"sync"
)

// A queue has the calls to one server sent in the order that pi made them. They
// still run at the same time, but a server that works in order of arrival takes
// the model's steps as the model wrote them.
type queue struct {
	mu    sync.Mutex
	turns []*turn
}

// A turn is a call's place in a queue. A nil one never waits.
type turn struct {
	queue *queue
	first chan struct{} // closed when no call is ahead; nil if none ever was
}

func (q *queue) join() *turn {
	q.mu.Lock()
	defer q.mu.Unlock()
	t := &turn{queue: q}
	if len(q.turns) > 0 {
		t.first = make(chan struct{})
	}
	q.turns = append(q.turns, t)
	return t
}

// wait returns when each earlier call has been sent, or has failed.
func (t *turn) wait(ctx context.Context) error {
	if t == nil || t.first == nil {
		return nil
	}
	select {
	case <-t.first:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leave gives the place up. It may be called again.
func (t *turn) leave() {
	if t == nil {
		return
	}
	q := t.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.turns, t); i >= 0 {
		if q.turns = slices.Delete(q.turns, i, i+1); i == 0 && len(q.turns) > 0 {
			close(q.turns[0].first)
		}
	}
}
