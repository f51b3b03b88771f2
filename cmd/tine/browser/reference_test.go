//go:build extended

package browser

import (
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

func TestEveryExampleOfTheReferenceWorks(t *testing.T) {
	const secret = "a-token-for-this-test-alone"
	p := open(t, serve(t, "--token="+secret).URL+"/docs")
	p.sees(".opblock", "")
	p.call(`(secret) => {
		const send = fetch;
		window.sent = [];
		window.fetch = (url, request) => {
			const answer = send(url, {...request, headers: {...request.headers, Authorization: "Bearer " + secret}});
			sent.push(answer.then((one) => one.clone()));
			return answer;
		};
	}`, secret)
	// These need a failed job or sink, a source with a key, files on the server, or the id of a token or a load.
	const others = "skipBatch skipSinkRequest deleteSourceRows startLoad getLoad cancelLoad revokeToken"
	ids := strings.Fields(p.call(`(others) => [...document.querySelectorAll(".opblock")].map(({ id }) => id.split("-").at(-1))
		.filter((id) => !others.split(" ").includes(id))
		.sort((a, b) => (b === "createTopology") - (a === "createTopology") || (a === "deleteTopology") - (b === "deleteTopology")).join(" ")`, others))
	if len(ids) < 30 {
		t.Fatalf("the reference has only the operations %v", ids)
	}
	for _, id := range ids {
		if refusals := p.call(tryExamples, id); refusals != "" {
			t.Errorf("%s:\n%s", id, refusals)
		}
	}
}
