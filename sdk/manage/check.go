package manage

import (
	"context"
	"net/http"
	"reflect"

	"github.com/sighost/sighost/sdk/access"
)

// CheckService tells what saving and applying a document would do.
var CheckService = declare(Operation{
	Name: "checkService", Method: http.MethodPost, Path: "/services/{service}/check", Role: access.Admin,
	Summary: "List a document's problems, or else what applying it would change, and save nothing",
	Body:    reflect.TypeFor[ServiceFile](), Answer: reflect.TypeFor[Checked](), ChangesNothing: true,
})

// What an editor starts from.
var (
	LoadService = declare(Operation{
		Name: "loadService", Method: http.MethodPost, Path: "/services/{service}/load", Role: access.Admin,
		Summary: "Load what has changed of a service on disk, without applying it, and get its stored document",
		Answer:  reflect.TypeFor[ServiceDocument](), ChangesNothing: true,
	})
	GetConvertedService = declare(Operation{
		Name: "getConvertedService", Method: http.MethodGet, Path: "/services/{service}/converted", Role: access.Admin,
		Summary: "Get a service of the execution form as one document with capsules",
		Answer:  reflect.TypeFor[Document](),
	})
)

// Checked answers a check. It has changes and warnings only if it has no problems.
type Checked struct {
	Problems []Problem `json:"problems"`
	Changes  []Change  `json:"changes"`
	Warnings []Hazard  `json:"warnings,omitempty"`
}

// Hazard says how a valid document would stop an alarm, drop state or close a loop.
type Hazard struct {
	// Instance is empty for the whole service.
	Instance string `json:"instance,omitempty"`
	Message  string `json:"message"`
}

// Problem is one mistake in a document.
type Problem struct {
	// Field is such as capsules.warm.raise, or empty for the whole document.
	Field string `json:"field"`
	// Line is that of the file as it would be saved, or 0.
	Line    int    `json:"line"`
	Message string `json:"message"`
}

// CheckService checks a whole document for a service, which need not exist, and saves nothing.
func (c Client) CheckService(ctx context.Context, name string, document []byte) (Checked, error) {
	return send[Checked](ctx, c, Request{Operation: CheckService, Arguments: []string{name}, Body: document})
}
