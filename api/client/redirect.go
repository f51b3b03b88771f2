package client

import (
	"fmt"
	"net/http"
	"strings"
)

// mostRedirects is the limit that net/http has by default.
const mostRedirects = 10

// keepingMethods returns a copy of a client that follows a redirect only if the request stays the same. After a 301,
// 302 or 303, net/http would send a GET with no body in place of a write, and the write would seem to have succeeded.
func keepingMethods(original *http.Client) *http.Client {
	careful := *original
	careful.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		switch {
		case next.Method != earlier[0].Method:
			return http.ErrUseLastResponse
		case next.Header.Get("Authorization") != "" && earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https":
			return http.ErrUseLastResponse // The token would go in plain text.
		case original.CheckRedirect != nil:
			return original.CheckRedirect(next, earlier)
		case len(earlier) >= mostRedirects:
			return http.ErrUseLastResponse
		default:
			return nil
		}
	}
	return &careful
}

// isWebPage is true of a proxy's sign-in page, which comes with a 200. No route that a Client calls answers in HTML.
func isWebPage(response *http.Response) bool {
	return strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
}

// describeRedirect explains a redirect that was not followed, or one that has led to a web page. Otherwise it returns nothing.
func describeRedirect(response *http.Response) string {
	sent := response.Request
	if location, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return fmt.Sprintf("%s answered the %s with %s and the Location %s, so nothing was done: use the server's own URL",
			sent.URL.Host, sent.Method, response.Status, location.Redacted())
	}
	if sent.Response != nil && isWebPage(response) {
		return fmt.Sprintf("the request was redirected to the Location %s, which answered %s with a web page, and not as tine does",
			sent.URL.Redacted(), response.Status)
	}
	return ""
}
