package generator

import (
	"bytes"
	"fmt"

	"github.com/dave/jennifer/jen"

	"github.com/pibridge/pibridge/schema"
)

const (
	modulePath  = "github.com/pibridge/pibridge"
	runtimePath = modulePath + "/bridge-runtime"
	shimModule  = "pibridge-shim"

	shimGoMod = "// " + notice + `

// pibridge generate --build compiles this module against the runtime that it
// carries. The version below is not published.
module ` + shimModule + `

go 1.26.0

require ` + modulePath + ` v0.0.0
`
)

// shimMain prints the shim's source: the surface's routes, and a call into the runtime.
func shimMain(surface schema.Surface) ([]byte, error) {
	file := jen.NewFile("main")
	file.HeaderComment(notice)
	file.PackageComment("This shim relays the tool calls of the pi extension beside it to MCP servers.")
	file.ImportAlias(runtimePath, "bridge")

	file.Comment("If this does not compile, the runtime is older than the shim: upgrade pibridge.")
	file.Const().Id("_").Op("=").Qual(runtimePath, "SupportsShimVersion1")

	file.Comment("routes holds each locked tool's pi name, its server, and the server's name for it.")
	lines := jen.Options{Open: "{", Close: "}", Separator: ",", Multi: true}
	file.Var().Id("routes").Op("=").Index().Qual(runtimePath, "Route").CustomFunc(lines, func(routes *jen.Group) {
		for _, server := range surface.Servers {
			for _, tool := range server.Tools {
				routes.Values(
					jen.Id("Name").Op(":").Lit(tool.PiName),
					jen.Id("Server").Op(":").Lit(server.Name),
					jen.Id("Tool").Op(":").Lit(tool.Name),
				)
			}
		}
	})
	file.Line()
	file.Func().Id("main").Params().Block(
		jen.Qual("os", "Exit").Call(jen.Qual(runtimePath, "Main").Call(jen.Id("routes"))),
	)

	var source bytes.Buffer
	if err := file.Render(&source); err != nil {
		return nil, fmt.Errorf("printing the shim: %w", err)
	}
	return source.Bytes(), nil
}
