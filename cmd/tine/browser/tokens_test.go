//go:build extended

package browser

import (
	"net/http"
	"strings"
	"testing"
)

// keepsNo demands that a text is neither in the page's URL, nor in the URL of any of its requests, nor in the browser's storage.
func (p page) keepsNo(text string) {
	p.Helper()
	kept := p.call(`() => JSON.stringify([location.href, performance.getEntries().map((e) => e.name), {...sessionStorage}, {...localStorage}, document.cookie])`)
	if strings.Contains(kept, text) {
		p.Errorf("the browser keeps %q in %s", text, kept)
	}
}

func named(input string) string { return "[name=" + input + "]" }

func TestATenantsTokenIsMadeListedAndRevoked(t *testing.T) {
	const secret, asAdmin = "a-token-for-this-test-alone", "Authorization: Bearer a-token-for-this-test-alone"
	s := serve(t, "--token="+secret)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/topologies", shop, asAdmin)
	s.Do(t, http.StatusOK, http.MethodPost, shopOrders, `
		{"id": 1, "customer": "ann", "items": 1, "amount": 5} {"id": 2, "customer": "bob", "items": 1, "amount": 7}`, asAdmin)
	s.Do(t, http.StatusCreated, http.MethodPost, "/v1/tokens", `{"name": "old", "scopes": ["push"], "where": {"id": 9007199254740993}}`, asAdmin)
	p := open(t, s.URL)
	p.fill("input", secret)
	p.press("Continue")
	p.follow("Tokens")
	p.sees(".entries li", "old push Revoke… all topologies · id = 9007199254740993")
	p.sees(".entries li", "never expires")

	p.fill(named("name"), "dashboard")
	p.fill("form select", "shop")
	p.fill(named("expires_in"), "soon")
	p.press("Limit to a tenant's rows")
	p.fill(named("field"), "customer")
	p.fill(named("value"), "ann")
	p.fill(named("states"), "revenue, smallest")
	p.press("Make token")
	p.sees("[role=alert]", "expires_in must be")
	p.fill(named("expires_in"), "1h")
	p.press("Make token")
	p.sees(".entries li", `dashboard read Revoke… topology shop · customer = "ann" · states: revenue, smallest`)
	p.sees(".entries li:last-child", "UTC, expires 2")
	token := p.call(`() => document.querySelector(".secret").innerText`)
	p.keepsNo(token)
	asAnn := "Authorization: Bearer " + token
	if page := s.Do(t, http.StatusOK, http.MethodGet, shopPath+"/states/revenue", "", asAnn); !strings.Contains(page, `[{"revenue":5,"customer":"ann"}]`) {
		t.Errorf("the token reads %s, want only ann's row", page)
	}
	s.Do(t, http.StatusForbidden, http.MethodGet, shopPath+"/states/sizes", "", asAnn)

	p.click(".entries li:last-child button", "Revoke…")
	p.press("Revoke")
	p.seesAll(".entries li b, .secret", "old")
	s.Do(t, http.StatusUnauthorized, http.MethodGet, shopPath+"/states/revenue", "", asAnn)
}
