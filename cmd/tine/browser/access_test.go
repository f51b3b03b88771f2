//go:build extended

package browser

import (
	"encoding/json"
	"net/http"
	"testing"
)

func TestWhatATokenCannotDoIsDisabled(t *testing.T) {
	const secret = "a-token-for-this-test-alone"
	const asAdmin, lacksAdmin = "Authorization: Bearer " + secret, "This needs the scope admin, and your token has only read"
	s := serve(t, "--token="+secret)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", shop, asAdmin)
	s.Do(t, http.StatusOK, http.MethodPost, shopOrders+"&on_error=skip", `{"id": 1, "customer": "ann", "items": 1, "amount": 5} {"id": "x"}`, asAdmin)
	p := open(t, s.URL)
	p.call(`() => {
		const send = fetch;
		window.refused = [];
		window.fetch = async (url, options) => {
			const answer = await send(url, options);
			if (answer.status === 403) refused.push(url);
			return answer;
		};
	}`)
	signIn := func(description string) {
		var made struct{ Token string }
		if err := json.Unmarshal([]byte(s.Do(t, http.StatusCreated, http.MethodPost, "/v1/tokens", description, asAdmin)), &made); err != nil {
			t.Fatal(err)
		}
		p.fill(named("token"), made.Token)
		p.press("Continue")
	}
	visit := func(path string) { p.call(`(path) => location.hash = path`, "#/"+path) }
	isDisabled := func(button, reason string) {
		t.Helper()
		p.until(`(text, reason) => [...document.querySelectorAll("button:disabled")].some((e) => e.innerText === text && e.title.includes(reason))`, button, reason)
	}

	signIn(`{"scopes": ["read"]}`)
	isDisabled("Start the example", lacksAdmin)
	isDisabled("New topology", lacksAdmin)
	for path, buttons := range map[string][]string{
		"overview":      {"Pause", "Delete…"},
		"states/orders": {"Rebuild…", "Delete row…"},
		"dead-letters":  {"Retry…"},
		"topology":      {"Rebuild…", "Apply"},
	} {
		visit("jobs/shop/" + path)
		for _, button := range buttons {
			isDisabled(button, lacksAdmin)
		}
		p.sees(".limits", "Your token can only read,")
	}
	visit("jobs/shop/topology")
	p.sees(editor+":read-only", "")
	p.sees(".stage", "orders")
	for _, path := range []string{"jobs/shop/loads", "jobs/shop/erasures", "new", "tokens"} {
		visit("jobs/shop/push")
		p.sees(".empty", "This needs the scope push")
		visit(path)
		p.sees(".empty", lacksAdmin)
	}

	p.press("Forget token")
	signIn(`{"scopes": ["read", "push"]}`)
	visit("jobs/shop/states/orders")
	p.sees("button:enabled", "Correct…")
	isDisabled("Delete row…", "your token has only push and read")

	p.press("Forget token")
	signIn(`{"scopes": ["admin"], "topology": "shop"}`)
	visit("jobs/shop/topology")
	p.sees(".stage", "orders")
	p.sees("button:enabled", "Rebuild…")
	isDisabled("Dry run", "only for the topology shop")
	if refused := p.call(`() => refused`); refused != "" {
		t.Errorf("the page has sent requests that its token does not allow: %s", refused)
	}

	p.press("Forget token")
	signIn(`{"scopes": ["push"]}`)
	p.sees(".gate [role=alert]", "this needs the scope read, and the token has push")
	signIn(`{"scopes": ["read"], "where": {"customer": "ann"}}`)
	p.sees(".gate [role=alert]", "only for some of a topology's rows")
}
