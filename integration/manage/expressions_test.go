package manage_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/fault"
	"github.com/sighost/sighost/sdk/manage"
)

const try = "POST /expressions/try"

func TestTryingAnExpression(t *testing.T) {
	t.Parallel()
	a := start(t, files{"params.yaml": "limit: 80\n"})
	for body, want := range map[string]string{
		`{"expression":"input * 9 / 5 + 32","input":21}`:                                        `{"value":69.8,"input":21}`,
		`{"expression":"input.t > params.limit","result":"bool","input":{"t":"95.5","h":null}}`: `{"value":true,"input":{"t":"95.5"}}`,
		`{"expression":"input","input":[2.0,9007199254740993]}`:                                 `{"value":[2.0,9007199254740993],…`,
		`{"expression":"state + input","variables":["input","state"],"input":1,"state":2}`:      `{"value":3,"input":1}`,
		`{"expression":"[item, index]","variables":["item","index"],"item":"a","index":2}`:      `{"value":["a",2]}`,
		`{"expression":"1 < 2"}`: `{"value":true}`,

		`{"expression":"input.t > 80","input":{"temp":95}}`:                      `{"reason":"input.t is missing; the map has: temp","input":{"temp":95}}`,
		`{"expression":"state + input","variables":["input","state"],"input":1}`: `{"reason":"…state…`,
		`{"expression":"input > 1"}`:                                             `{"reason":"there is no input; give one…`,
		`{"expression":"input ?? 1"}`:                                            `{"reason":"there is no input; give one…`,
		`{"expression":"input","service":"main","instance":"Big"}`:               `{"reason":"…main/Big has had no signal yet"}`,
		`{"expression":"input","service":"spare","instance":"Big"}`:              `{"reason":"…is not running"}`,
		`{"expression":"input","service":"main","instance":"new"}`:               `{"reason":"…no instance \"new\"…`,

		`{"expression":"input.t - 15","result":"bool"}`: `{"problem":"…bool…`,
		`{"expression":"input >","input":1}`:            `{"problem":"…","input":1}`,
		`{"expression":"params.limt"}`:                  `{"problem":"…limit…`,
		`{"expression":"state"}`:                        `{"problem":"…state…`,
	} {
		if got := strings.TrimSpace(a.ok(try, body).Body); !resembles(got, want) {
			t.Errorf("%s gave %s, want %s", body, got, want)
		}
	}
	for body, mention := range map[string]string{
		`{"expresion":"1"}`:                   "expresion",
		`{"expression":"1"}{}`:                "more follows",
		`{"expression":"1","input":null}`:     "input: ",
		`{"expression":"1","service":"main"}`: "both service and instance",
	} {
		a.do(try, body).WantError(t, fault.BadRequest, mention)
	}
}

func TestTryingAnExpressionOnAnInstancesLastSignal(t *testing.T) {
	t.Parallel()
	a := start(t, nil)
	feed := a.watch("main/Big/true")
	a.do("POST "+input, "11\n12\n", lines...).Want(t, http.StatusAccepted)
	wantValues(t, feed, "11", "12")
	result, err := a.Manage().TryExpression(t.Context(), manage.Trial{Expression: "input + 1", Service: "main", Instance: "Big"})
	must(t, err)
	wantEqual(t, result, manage.TrialResult{Value: json.RawMessage("13"), Input: json.RawMessage("12")})
}
