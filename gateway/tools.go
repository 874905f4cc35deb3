package gateway

import (
	"context"
	stdjson "encoding/json"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pibridge/pibridge/gateway/profile"
	"github.com/pibridge/pibridge/schema"
)

const (
	toolPrefix    = "mcp__" + Name + "__"
	agentStart    = "agent_start"
	messageParent = "message_parent"
)

// A call is who asks for something, and how to keep them posted.
type call struct {
	// caller is nil for the user on the control socket, who brings a visitor.
	caller  *session
	visitor *setting
	// byUser marks a call that a person made in the caller's TUI.
	byUser bool
	// progress may block, so it is called without the lock.
	progress func(text string)
	// connected reports whether an answer can still arrive.
	connected func() bool
}

// An operation takes its input as JSON. The tools, the panel and the control
// socket share them.
type operation func(g *Gateway, ctx context.Context, c call, input []byte) (any, error)

func decoding[In any](run func(*Gateway, context.Context, call, *In) (any, error)) operation {
	return func(g *Gateway, ctx context.Context, c call, input []byte) (any, error) {
		var in In
		if len(input) > 0 {
			if err := json.Unmarshal(input, &in, schema.Lenient(), json.RejectUnknownMembers(true)); err != nil {
				return nil, invalid("%s", explain(err))
			}
		}
		return run(g, ctx, c, &in)
	}
}

type tool struct {
	name, description string
	// properties and required are the insides of those members of its schema.
	properties, required string
	readOnly             bool
	run                  operation
}

// targetProperties has no required member, since either name will do.
const targetProperties = `"sessionId":{"type":"string","description":"Id or label"},"id":{"type":"string","description":"Same as sessionId"}`

const startProperties = `"prompt":{"type":"string","description":"The whole task"},` +
	`"wait":{"type":"boolean","description":"Default true. False returns at once; the result comes later as a message"},` +
	`"label":{"type":"string","description":"A name to use as sessionId"},` +
	`"role":{"type":"string","enum":["executor","supervisor"]},%s` +
	`"cwd":{"type":"string"},` +
	`"orchestrator":{"description":"Lets it start children, within your own limits","anyOf":[{"type":"boolean"},{"type":"object","properties":{` +
	`"tools":{"type":"array","items":{"type":"string"}},"maxDepth":{"type":"integer"},"maxChildren":{"type":"integer"},"maxTotal":{"type":"integer"}}}]},` +
	`"fork":{"type":"boolean","description":"Begin from a copy of your conversation"},` +
	`"model":{"type":"string","description":"provider/id; default yours"},` +
	`"thinking":{"type":"string","enum":%s},` +
	`"tools":{"type":"array","items":{"type":"string"},"description":"Allowlist of names or * patterns"},` +
	`"skills":{"type":"array","items":{"type":"string"}},` +
	`"maxTurns":{"type":"integer","description":"Most model requests per prompt"},` +
	`"timeoutMs":{"type":"integer","description":"Most time per prompt"}`

func tools() []tool {
	const onlyAlive = `"onlyAlive":{"type":"boolean"}`
	return []tool{{
		name: agentStart, description: "Start a child agent on a task, in its own context. Returns its answer as output.",
		properties: startProperties, required: `"prompt"`, run: decoding((*Gateway).agentStart),
	}, {
		name: "agent_prompt", description: "Send a child more. One that has ended resumes with its memory.",
		properties: targetProperties + `,"prompt":{"type":"string"},` +
			`"steer":{"type":"boolean","description":"Default true: joins the running turn. False queues a follow-up"},` +
			`"interrupt":{"type":"boolean","description":"Abort the running turn first"},` +
			`"wait":{"type":"boolean","description":"Default false: the result comes later as a message"}`,
		required: `"prompt"`, run: decoding((*Gateway).agentPrompt),
	}, {
		name: "agent_output", description: "Read a child's status, recent activity and latest answer, without waiting.",
		properties: targetProperties + `,"lastN":{"type":"integer","description":"Lines of activity"}`, readOnly: true, run: decoding((*Gateway).agentOutput),
	}, {
		name: "agent_kill", description: "Stop a child and all that it started.",
		properties: targetProperties, run: decoding((*Gateway).agentKill),
	}, {
		name: "session_monitor", description: "Wait for the first of these children to finish, and return its answer. A time-out leaves them running.",
		properties: `"sessionIds":{"type":"array","items":{"type":"string"}},"timeoutMs":{"type":"integer"}`,
		required:   `"sessionIds"`, readOnly: true, run: decoding((*Gateway).sessionMonitor),
	}, {
		name: "session_list", description: "List the agents below you.",
		properties: onlyAlive, readOnly: true, run: decoding((*Gateway).sessionList),
	}, {
		name: "session_tree", description: "Show yourself and the agents below you as a tree.",
		properties: onlyAlive, readOnly: true, run: decoding((*Gateway).sessionTree),
	}, {
		name: messageParent, description: "Tell the agent that started you something now. It does not reply.",
		properties: `"message":{"type":"string"}`, required: `"message"`, run: decoding((*Gateway).messageParent),
	}}
}

func toolNames() (names []string) {
	for _, t := range tools() {
		names = append(names, t.name)
	}
	return names
}

func piNames(tools []string) (names []string) {
	for _, name := range tools {
		names = append(names, toolPrefix+name)
	}
	return names
}

func (t *tool) declaration() *mcp.Tool {
	input := `{"type":"object","properties":{` + t.properties + `}`
	if t.required != "" {
		input += `,"required":[` + t.required + `]`
	}
	declared := &mcp.Tool{Name: t.name, Description: t.description, InputSchema: stdjson.RawMessage(input + "}")}
	if t.readOnly {
		declared.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
	}
	return declared
}

// offering returns agent_start's properties, with the profiles and adapters that there are.
func offering(catalog profile.Catalog, adapters []string) string {
	var choices string
	if names := catalog.Names(); len(names) > 0 {
		choices = fmt.Sprintf(`"agent":{"type":"string","enum":%s,"description":%s},`, encode(names), encode("A profile:\n"+catalog.Describe()))
	}
	// No enum, so that one which is not installed gets the refusal that says how to install it.
	choices += fmt.Sprintf(`"adapter":{"type":"string","description":%s},`, encode(fmt.Sprintf("One of %s; default pi", append([]string{piAdapter}, adapters...))))
	return fmt.Sprintf(startProperties, choices, encode(append(profile.ThinkingLevels(), "inherit")))
}

// permitted refuses a tool that the session was not offered.
func (s *session) permitted(name string) error {
	switch {
	case slices.Contains(s.Request.Limits.Tools, name) || !slices.Contains(toolNames(), name):
		return nil
	case name == agentStart && s.Role == executor:
		return refuse("role_spawn_denied", "An executor cannot start agents. Do the task yourself.").with("role", s.Role)
	case name == messageParent:
		return refuse("orchestrator_tool_denied", "You are the root, and have no parent.").with("tool", name)
	default:
		return refuse("orchestrator_tool_denied", "%s is not among your tools.", name).with("tool", name)
	}
}

// toolResult returns a value or an error as one block of JSON text.
func toolResult(value any, err error) *mcp.CallToolResult {
	if err != nil {
		value = asRefusal(err)
	}
	result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(encode(value))}}, IsError: err != nil}
	if report, ok := value.(interface{ failed() bool }); ok {
		result.IsError = report.failed()
	}
	return result
}

func (r Report) failed() bool          { return r.Error != "" }
func (a acknowledgement) failed() bool { return !a.OK }

// encode is for this package's own types, which always encode.
func encode(value any) jsontext.Value {
	data, _ := json.Marshal(value, schema.Lenient(), json.Deterministic(true))
	return data
}
