package signin

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/pibridge/pibridge/bridge-runtime/config"
)

// The files in testdata are what released versions wrote, so they never change.
func TestStoredSignIn(t *testing.T) {
	state := t.TempDir()
	if err := os.CopyFS(state, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XDG_STATE_HOME", state)
	entry := config.Entry{Name: "notes", Transport: config.HTTP, URL: "https://notes.example/mcp?team=7"}
	if token := For(entry).Token(t.Context()); token != "made-up-access-token" {
		t.Fatalf("token %q", token)
	}
	s := storeOf(entry)
	stored, _ := os.ReadFile(s.path)
	if r, err := s.read(); string(s.encode(r)) != string(stored) {
		t.Errorf("read as %+v, %v", r, err)
	}

	for _, c := range []struct {
		change func(*config.Entry)
		want   State
	}{
		{func(*config.Entry) {}, NeedsScope},
		{func(e *config.Entry) { e.Name = "other" }, SignedOut},
		{func(e *config.Entry) { e.URL += "0" }, SignedOut},
		{func(e *config.Entry) { e.Headers = map[string]string{"authorization": "Bearer x"} }, Unused},
		{func(e *config.Entry) { e.OAuth.Disabled = true }, Unused},
	} {
		changed := entry
		c.change(&changed)
		if got, err := Status(changed); got != c.want || err != nil {
			t.Errorf("%+v: %q, %v", changed, got, err)
		}
	}

	for text, want := range map[string]string{
		`{"version":2,"client":[]}`:    "upgrade pibridge",
		string(stored[:len(stored)/2]): "is damaged",
	} {
		if err := os.WriteFile(s.path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := For(entry).Renew(t.Context(), "", Challenge{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
		err := s.update(func(r *record) error { r.AccessToken = "new"; return nil })
		if after, _ := os.ReadFile(s.path); (string(after) == text) != (want == "upgrade pibridge") {
			t.Errorf("a sign-in replaces a damaged file, and leaves a newer one: %s became %s, %v", text, after, err)
		}
	}
}

func TestAddressRules(t *testing.T) {
	for _, c := range []struct {
		server, named     string
		allowed, resource bool
	}{
		{"https://a.example/v1/mcp", "https://A.example:443/", true, true},
		{"https://a.example/v1/mcp", "https://a.example/v1", true, true},
		{"https://a.example/v1/mcp", "https://a.example/v", true, false},
		{"https://a.example/v1/mcp", "https://b.example/v1/mcp", true, false},
		{"https://a.example/mcp", "http://a.example/mcp", false, false},
		{"https://a.example/mcp", "http://localhost:8080/", false, false},
		{"https://a.example/mcp", "file:///notes.txt", false, false},
		{"http://127.0.0.1:1/mcp", "http://localhost:2/", true, false},
		{"http://intranet.example/mcp", "http://intranet.example/mcp/", true, true},
	} {
		f, _ := newFlow(config.Entry{URL: c.server})
		named, _ := url.Parse(c.named)
		if allowed, resource := f.checkAddress(named) == nil, covers(c.named, f.server); allowed != c.allowed || resource != c.resource {
			t.Errorf("%+v: allowed %t, resource %t", c, allowed, resource)
		}
	}
}
