package pirpc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/gateway/driver"
	"github.com/pibridge/pibridge/schema"
)

// A record is a line of pi's output: the members that matter here, of all its kinds.
type record struct {
	Type    string `json:"type"`
	ID      string `json:"id"`
	Command string `json:"command"`
	Success bool   `json:"success"`
	Error   string `json:"error"`
	Data    struct {
		SessionFile  string `json:"sessionFile"`
		IsStreaming  bool   `json:"isStreaming"`
		IsCompacting bool   `json:"isCompacting"`
	} `json:"data"`

	Message message `json:"message"`
	Update  struct {
		Type  string `json:"type"`
		Delta string `json:"delta"`
	} `json:"assistantMessageEvent"`
	ToolName     string         `json:"toolName"`
	Args         jsontext.Value `json:"args"`
	ToolResults  []struct{}     `json:"toolResults"`
	WillRetry    bool           `json:"willRetry"`
	ErrorMessage string         `json:"errorMessage"`
	// Result is a compaction's, and Entry one that was added to the transcript.
	Result message `json:"result"`
	Entry  message `json:"entry"`

	Method string `json:"method"`
	Title  string `json:"title"`
}

type message struct {
	Type         string         `json:"type"`
	Role         string         `json:"role"`
	Content      jsontext.Value `json:"content"`
	StopReason   string         `json:"stopReason"`
	ErrorMessage string         `json:"errorMessage"`
	Provider     string         `json:"provider"`
	Model        string         `json:"model"`
	Usage        struct {
		driver.Usage
		Cost struct {
			Total float64 `json:"total"`
		} `json:"cost"`
	} `json:"usage"`

	// notice is set instead of the rest when the value is a string, as in dialogs.
	notice string
}

func (m *message) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '"' {
		return json.UnmarshalDecode(in, &m.notice)
	}
	type plain message
	return json.UnmarshalDecode(in, (*plain)(m))
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func (m *message) blocks() (blocks []block) {
	_ = json.Unmarshal(m.Content, &blocks, schema.Lenient()) // only a user's message can be a bare string
	return blocks
}

func (m *message) text() string {
	var parts []string
	for _, b := range m.blocks() {
		if b.Type == "text" && strings.TrimSpace(b.Text) != "" {
			parts = append(parts, b.Text)
		}
	}
	return strings.Join(parts, "\n")
}

func (m *message) tellSpend(report func(driver.Event)) {
	event := driver.Event{Kind: driver.Spent, Usage: m.Usage.Usage}
	event.Usage.CostUSD = m.Usage.Cost.Total
	if m.Model != "" {
		event.Model = m.Provider + "/" + m.Model
	}
	if event.Usage != (driver.Usage{}) {
		report(event)
	}
}

func (r *record) isDialog() bool {
	return r.Type == "extension_ui_request" && slices.Contains([]string{"select", "confirm", "input", "editor"}, r.Method)
}

// tell reports what the record says of the child's work. Spend comes from
// events, not from pi's totals, which include a resumed or forked past.
func (r *record) tell(report func(driver.Event)) {
	note := func(text string) { report(driver.Event{Kind: driver.Noted, Text: text}) }
	switch r.Type {
	case "message_update":
		if r.Update.Type == "text_delta" {
			report(driver.Event{Kind: driver.Writing, Text: r.Update.Delta})
		}
	case "message_end":
		if r.Message.Role == "assistant" {
			report(driver.Event{Kind: driver.Said, Text: r.Message.text()})
		}
		r.Message.tellSpend(report)
	case "compaction_end":
		r.Result.tellSpend(report)
	case "entry_appended":
		if r.Entry.Type == "usage" {
			r.Entry.tellSpend(report)
		}
	case "tool_execution_start":
		report(driver.Event{Kind: driver.ToolCalled, Text: r.ToolName + " " + gist(r.Args)})
	case "turn_end":
		if len(r.ToolResults) > 0 {
			report(driver.Event{Kind: driver.Stepped})
		}
	case "response":
		if r.Command == "prompt" && !r.Success {
			note("pi refused a prompt: " + r.Error)
		}
	case "compaction_start":
		note("compacting its context")
	case "auto_retry_start":
		note("retrying after: " + r.ErrorMessage)
	case "extension_error":
		note("an extension failed: " + r.Error)
	case "extension_ui_request":
		if r.isDialog() {
			note("cancelled the dialog: " + r.Title)
		} else if r.Method == "notify" {
			note(r.Message.notice)
		}
	}
}

// gist returns the argument that says most about a call, or all of them.
func gist(args jsontext.Value) string {
	var known struct {
		Command string `json:"command"`
		Pattern string `json:"pattern"`
		Path    string `json:"path"`
		Label   string `json:"label"`
	}
	_ = json.Unmarshal(args, &known, schema.Lenient()) // another tool may give these names other types
	return cmp.Or(known.Command, known.Pattern, known.Path, known.Label, string(args))
}
