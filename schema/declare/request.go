package declare

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/schema"
	"github.com/pibridge/pibridge/schema/portable"
	"github.com/pibridge/pibridge/schema/validate"
)

// A Caller makes the requests for one tool.
type Caller struct {
	// Method is the MCP method that runs the tool.
	Method string
	// Unchecked, if not nil, says why the tool's arguments are not validated.
	Unchecked error

	head      []byte // of the params of tools/call, up to the arguments
	input     *portable.Copy
	validator *validate.Schema
}

// NewCaller compiles what a tool's calls need.
func NewCaller(tool schema.Tool) *Caller {
	input := schema.ReadFields(tool.Definition).InputSchema
	caller := &Caller{Method: cmp.Or(tool.Method, "tools/call"), input: portable.Convert(input)}
	if tool.Method == "" {
		caller.head, _ = jsontext.AppendQuote([]byte(`{"name":`), tool.Name) // invalid UTF-8 is replaced
		caller.head = append(caller.head, `,"arguments":`...)
	}
	if input != nil {
		caller.validator, caller.Unchecked = validate.Compile(input)
	}
	return caller
}

// Params maps the model's arguments back to the server's names, validates them
// against the server's own schema, and returns the request's params.
func (c *Caller) Params(arguments jsontext.Value) (jsontext.Value, error) {
	if arguments.Kind() != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	arguments, err := c.input.Restore(arguments)
	if err == nil && c.validator != nil {
		err = c.validator.Check(arguments)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid arguments, so the tool was not called: %w", err)
	}
	if c.head == nil {
		return arguments, nil
	}
	params := make([]byte, 0, len(c.head)+len(arguments)+1)
	return append(append(append(params, c.head...), arguments...), '}'), nil
}
