// Runs a ConfigurationPolicy's template as a managed cluster would, over a list of objects in place of an API server.
// It reads {"template": …, "objects": […]} and prints the result.
package main

import (
	"encoding/json"
	"log"
	"os"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

type object = map[string]any

func main() {
	var input struct {
		Template string
		Objects  []object
	}
	if err := json.NewDecoder(os.Stdin).Decode(&input); err != nil {
		log.Fatal(err)
	}
	functions := template.FuncMap{"lookup": lookupIn(input.Objects)}
	// Older controllers offer few of Sprig's functions. They have all of these.
	for _, name := range []string{"contains", "regexMatch", "replace", "default", "fromJson", "lower"} {
		functions[name] = sprig.TxtFuncMap()[name]
	}
	parsed, err := template.New("policy").Funcs(functions).Parse(input.Template)
	if err == nil {
		err = parsed.Execute(os.Stdout, struct{}{})
	}
	if err != nil {
		log.Fatal(err)
	}
}

// With a name, the object or a nil map. Without one, a list.
func lookupIn(objects []object) func(apiVersion, kind, namespace, name string) object {
	return func(apiVersion, kind, namespace, name string) object {
		items := []any{}
		for _, each := range objects {
			metadata := each["metadata"].(object)
			if each["apiVersion"] != apiVersion || each["kind"] != kind || (namespace != "" && metadata["namespace"] != namespace) {
				continue
			}
			if metadata["name"] == name {
				return each
			}
			items = append(items, each)
		}
		if name != "" {
			return nil
		}
		return object{"items": items}
	}
}
