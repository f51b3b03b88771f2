//go:build extended

package browser

import (
	"slices"
	"strings"
	"testing"
)

// tryExamples opens an operation of the reference, executes its example for each media type, and returns the answers that are refusals.
const tryExamples = `async (id) => {
	const found = async (find) => {
		for (const deadline = Date.now() + 60000; Date.now() < deadline; await new Promise(requestAnimationFrame)) {
			const result = find();
			if (result) return result;
		}
		throw new Error(id + ": waited in vain for " + find);
	};
	const block = await found(() => document.querySelector(".opblock[id$='-" + id + "']"));
	block.querySelector(".opblock-summary-control").click();
	await found(() => block.querySelector(".responses-table .response"));
	const types = block.querySelector(".body-param-content-type select");
	const refusals = [];
	for (const type of types ? [...types.options].map(({ value }) => value) : [null]) {
		if (type) {
			types.value = type;
			types.dispatchEvent(new Event("change", { bubbles: true }));
		}
		// Swagger UI ignores Execute until it has taken in the example, which it gives no sign of.
		sent.length = 0;
		await found(() => sent.length || block.querySelector(".execute:enabled")?.click());
		const answer = await sent[0];
		if (!answer.ok) refusals.push(type + " " + answer.url + ": " + (await answer.text()));
		await found(() => block.querySelector(".execute:enabled"));
	}
	block.querySelector(".opblock-summary-control").click();
	return refusals.join("\n");
}`

// Package api tests the examples as they are written. This tests what Swagger UI makes of their bodies.
func TestEveryExampleBodyOfTheReferenceWorks(t *testing.T) {
	const secret = "a-token-for-this-test-alone"
	p := open(t, serve(t, "--token="+secret).URL+"/docs")
	p.sees(".opblock", "")
	p.call(`(secret) => {
		const send = fetch;
		window.sent = [];
		window.fetch = (url, request) => {
			const answer = send(url, {...request, headers: {...request?.headers, Authorization: "Bearer " + secret}});
			sent.push(answer.then((one) => one.clone()));
			return answer;
		};
	}`, secret)
	// A load needs files on the server. The others need the topology, so that is created first.
	ids := strings.Fields(p.call(`async () => Object.values((await (await fetch("/openapi.json")).json()).paths).flatMap(Object.values)
		.filter(({ requestBody, operationId }) => requestBody && operationId !== "startLoad").map(({ operationId }) => operationId)
		.sort((a, b) => (b === "createTopology") - (a === "createTopology")).join(" ")`))
	if !slices.Contains(ids, "pushToSource") {
		t.Fatalf("the reference has bodies only for %v", ids)
	}
	for _, id := range ids {
		if refusals := p.call(tryExamples, id); refusals != "" {
			t.Errorf("%s:\n%s", id, refusals)
		}
	}
}
