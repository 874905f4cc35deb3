package gateway

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"github.com/pibridge/pibridge/gateway/profile"
	"github.com/pibridge/pibridge/gateway/store"
)

// The tests with real pi cannot afford thousands of calls. Here the test
// binary stands in for it, to shake the tree's bookkeeping.
const parrotVariable = "GATEWAY_TEST_PARROT"

func TestMain(m *testing.M) {
	if os.Getenv(parrotVariable) != "" {
		parrot()
		return
	}
	goleak.VerifyTestMain(m)
}

// parrot answers each prompt with itself. It dies of the prompt "crash", and
// answers nothing more after "hang".
func parrot() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var c struct {
			ID      string `json:"id"`
			Type    string `json:"type"`
			Message string `json:"message"`
		}
		if json.Unmarshal(lines.Bytes(), &c) != nil || c.Message == "crash" {
			os.Exit(1)
		}
		if c.Message == "hang" {
			time.Sleep(time.Hour)
		}
		fmt.Printf(`{"type":"response","id":%q,"success":true,"data":{"sessionFile":%q}}`+"\n", c.ID, os.DevNull)
		if c.Type == "prompt" {
			fmt.Printf(`{"type":"message_end","message":{"role":"assistant","stopReason":"stop","usage":{"input":1},`+
				`"content":[{"type":"text","text":%q}]}}`+"\n"+`{"type":"agent_settled"}`+"\n", c.Message)
		}
	}
}

func parrots(t *testing.T, limits string) (*Gateway, call) {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	g, err := Start(Options{
		Folder: store.Folder(t.TempDir()), Warden: []string{"true"}, Idle: 20 * time.Millisecond, Log: slog.New(slog.DiscardHandler),
		Pi: func(l Launch) (*exec.Cmd, func(), error) {
			self, err := os.Executable()
			return &exec.Cmd{Path: self, Args: []string{self}, Env: append(l.Env, parrotVariable+"=1")}, func() {}, err
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	parsed, err := RootLimits(limits, "")
	if err != nil {
		t.Fatal(err)
	}
	root := g.Host(parsed, store.Sources{Dir: t.TempDir()}, nil)
	return g, call{caller: root.s, progress: func(string) {}, connected: func() bool { return true }}
}

func TestStormOfCallsKeepsTheLimits(t *testing.T) {
	g, c := parrots(t, `{"maxChildren":3,"maxTotal":40}`)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 150 {
				ctx, cancel := context.WithTimeout(t.Context(), rand.N(20*time.Millisecond))
				name, prompt := target{ID: fmt.Sprint(rand.N(6))}, []string{"a", "b", "c", "crash"}[rand.N(4)]
				switch rand.N(8) { // any of these may be refused
				case 0:
					_, _ = g.agentStart(ctx, c, &startInput{Prompt: prompt, Label: name.ID, Wait: new(rand.N(2) == 0)})
				case 1:
					_, _ = g.agentKill(ctx, c, &name)
				case 2:
					_, _ = g.retry(ctx, c, &name)
				case 3:
					_, _ = g.sessionMonitor(ctx, c, &monitorInput{target: name})
				default:
					_, _ = g.agentPrompt(ctx, c, &promptInput{name, prompt, new(rand.N(2) == 0), rand.N(3) == 0, rand.N(2) == 0})
				}
				cancel()
				g.mu.Lock()
				alive := slices.DeleteFunc(slices.Clone(c.caller.children), func(s *session) bool { return !s.Status.Alive() })
				if len(alive) > 3 || len(c.caller.children) > 40 || len(g.tokens) != len(alive)+1 {
					t.Errorf("%d of %d children are alive, with %d tokens", len(alive), len(c.caller.children), len(g.tokens))
				}
				g.mu.Unlock()
			}
		})
	}
	callers.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if g.await(ctx, func() bool { return len(g.tokens) == 1 }) != nil || len(c.caller.children) == 0 {
		t.Fatalf("the children did not all finish and close: %s", encode(c.caller.descendants(func(*session) bool { return true })))
	}
	db, _ := g.db()
	for s := range c.caller.all() {
		if r, err := db.Get(s.ID); err != nil || string(encode(r)) != string(encode(&s.Record)) {
			t.Errorf("the record is %s, %v; the session is %s", encode(r), err, encode(&s.Record))
		}
	}
}

// Each result is either returned by a wait or left in the inbox, however the
// wait's cancellation falls.
func TestEachResultArrivesOnce(t *testing.T) {
	g, c := parrots(t, "")
	if _, err := g.agentStart(t.Context(), c, &startInput{Prompt: "hello", Label: "a"}); err != nil {
		t.Fatal(err)
	}
	const prompts = 300
	arrived := map[string]int{}
	for i := range prompts {
		ctx, cancel := context.WithTimeout(t.Context(), rand.N(2*time.Millisecond))
		answer, err := g.agentPrompt(ctx, c, &promptInput{target: target{ID: "a"}, Prompt: fmt.Sprint("task ", i), Steer: new(false), Wait: true})
		cancel()
		if err == nil {
			arrived[answer.(acknowledgement).Output[0]]++
		}
		for in := (inboxInput{}); ; {
			answer, _ := g.inbox(t.Context(), c, &in)
			box := answer.(inbox)
			for _, message := range box.Messages {
				arrived[strings.Split(message.Text, "\n")[3]]++
				in.Ack = append(in.Ack, message.ID)
			}
			for _, spend := range box.Usage {
				in.Ack = append(in.Ack, spend.ID)
			}
			if in.After = ""; len(box.Messages)+len(box.Usage) > 0 {
				continue
			}
			if in.After = box.Cursor; !box.Expecting {
				break
			}
		}
	}
	for i := range prompts {
		if count := arrived[fmt.Sprint("task ", i)]; count != 1 {
			t.Errorf("the result of task %d arrived %d times", i, count)
		}
	}
}

func TestDeafChildIsWaitedForAloudAndThenEnded(t *testing.T) {
	g, c := parrots(t, "")
	var heard []string
	c.progress = func(text string) { heard = append(heard, text) }
	answer, err := g.agentStart(t.Context(), c, &startInput{Prompt: "hang", Label: "a", Overrides: profile.Overrides{TimeoutMs: 1}})
	if report, _ := answer.(Report); err != nil || report.Status != store.Error || !strings.Contains(report.Message, "it went on for") {
		t.Errorf("the result is %s, %v", encode(answer), err)
	}
	if strings.Count(strings.Join(heard, "|"), "a: thinking") < 2 {
		t.Errorf("a silent child's progress was not repeated: %q", heard)
	}
}
