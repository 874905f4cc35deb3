package declare

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pibridge/pibridge/schema"
)

type argument struct {
	Name     string `json:"name"`
	Required bool   `json:"required"`
}

func promptArguments(fields schema.Fields) (arguments []argument) {
	_ = json.Unmarshal(fields.Arguments, &arguments, schema.Lenient()) // the server judges what we cannot read
	return arguments
}

func usage(arguments []argument) string {
	words := make([]string, len(arguments))
	for i, a := range arguments {
		words[i] = "[" + a.Name + "]"
		if a.Required {
			words[i] = "<" + a.Name + ">"
		}
	}
	return strings.Join(words, " ")
}

// PromptParams returns the params of prompts/get for what the user typed after
// a prompt's command: values in order or as name=value, quoted if they hold
// spaces. The last value in order takes the rest of the line.
func PromptParams(prompt schema.Prompt, typed string) (jsontext.Value, error) {
	arguments := promptArguments(schema.ReadFields(prompt.Definition))
	values, inOrder := splitValues(typed, arguments)
	open := slices.DeleteFunc(slices.Clone(arguments), func(a argument) bool { return values[a.Name] != "" })
	if len(inOrder) > 0 && len(open) == 0 {
		return nil, fmt.Errorf("too many values; write /%s %s", prompt.PiName, usage(arguments))
	}
	for i, a := range open {
		switch {
		case i < len(inOrder) && i == len(open)-1:
			values[a.Name] = strings.Join(inOrder[i:], " ")
		case i < len(inOrder):
			values[a.Name] = inOrder[i]
		case a.Required:
			return nil, fmt.Errorf("%s is missing; write /%s %s", a.Name, prompt.PiName, usage(arguments))
		}
	}
	return json.Marshal(map[string]any{"name": prompt.Name, "arguments": values}, schema.Lenient())
}

func splitValues(typed string, arguments []argument) (named map[string]string, inOrder []string) {
	named = map[string]string{}
	word := regexp.MustCompile(`(?:([^\s="']+)=)?(?:"([^"]*)"|'([^']*)'|(\S+))`)
	for _, match := range word.FindAllStringSubmatch(typed, -1) {
		name, value := match[1], match[2]+match[3]+match[4]
		switch {
		case name == "":
			inOrder = append(inOrder, value)
		case slices.ContainsFunc(arguments, func(a argument) bool { return a.Name == name }):
			named[name] = value
		default:
			inOrder = append(inOrder, match[0])
		}
	}
	return named, inOrder
}
