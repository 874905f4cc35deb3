package relay

import "sync"

// maxIdleWorkers is enough for the calls of one model reply.
const maxIdleWorkers = 64

// workers run tasks on goroutines that are kept. A new goroutine grows its
// stack several times over a call, which costs more than the call's own work.
type workers struct {
	tasks *sync.WaitGroup

	mu     sync.Mutex
	closed bool
	idle   []chan func() // the latest last, as its stack is the likeliest to be in the cache
}

// run starts task at once, however many others are running.
func (w *workers) run(task func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tasks.Add(1)
	if last := len(w.idle) - 1; last >= 0 {
		w.idle[last] <- task
		w.idle = w.idle[:last]
		return
	}
	go w.work(task)
}

func (w *workers) work(task func()) {
	next := make(chan func(), 1)
	for ; task != nil; task = <-next {
		task()
		w.tasks.Done()
		if !w.rest(next) {
			return
		}
	}
}

// rest reports whether the worker is kept.
func (w *workers) rest(next chan func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || len(w.idle) == maxIdleWorkers {
		return false
	}
	w.idle = append(w.idle, next)
	return true
}

// close lets the workers go.
func (w *workers) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, next := range w.idle {
		close(next)
	}
	w.idle, w.closed = nil, true
}
