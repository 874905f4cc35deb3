package driver

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// start runs a script that prints the ids of the processes that it starts, on one line.
func start(t *testing.T, script string, count int) (*Process, []int) {
	t.Helper()
	p, err := Start(exec.Command("/bin/sh", "-c", script), rand.Text())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	output, pids := bufio.NewReader(p.Stdout), make([]int, count)
	for i := range pids {
		if _, err := fmt.Fscan(output, &pids[i]); err != nil {
			t.Fatal(err)
		}
	}
	return p, pids
}

func alive(pid int) bool {
	return slices.ContainsFunc(processes(), func(p process) bool { return p.pid == pid })
}

func TestCloseEndsWhatAProcessStarted(t *testing.T) {
	_, bystanders := start(t, "echo $$; exec sleep 600", 1)
	// An orphan, one with no environment, and one that ignores SIGTERM.
	p, pids := start(t, `(sleep 600 & echo $!); env -i /bin/sh -c 'echo $$; exec sleep 600' & trap '' TERM; echo $$; exec sleep 600`, 3)
	p.Close()
	if slices.ContainsFunc(pids, alive) || !alive(bystanders[0]) {
		t.Errorf("of %v some are alive, or the bystander %v is not", pids, bystanders)
	}
}

func TestErrHasTheStatusAndTheEndOfStderr(t *testing.T) {
	// The grandchild holds both pipes open.
	p, _ := start(t, `sleep 600 & head -c 1000000 /dev/zero | tr '\0' x >&2; echo 'the cause' >&2; exit 3`, 0)
	text := p.Err().Error()
	if !strings.Contains(text, "exit status 3") || !strings.HasSuffix(text, "the cause") || len(text) > 2*stderrKept {
		t.Errorf("the error is %q", text)
	}
}
