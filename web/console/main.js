import { render } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { learnAccess } from "./core/access.js";
import { listJobs } from "./core/api.js";
import { record } from "./core/history.js";
import { useLive } from "./core/hooks.js";
import { html } from "./core/html.js";
import { ignoreRepeats } from "./core/repeats.js";
import { hasStatus, token } from "./core/request.js";
import { href, useRoute } from "./core/route.js";
import { feedExample } from "./example/example.js";
import { Uploads } from "./files/status.js";
import { GuardedPage } from "./ui/access.js";
import { Empty, Failure, Loading } from "./ui/parts.js";
import { Shown } from "./ui/reading.js";
import { JobView } from "./views/job.js";
import { JobList } from "./views/jobs.js";
import { NewJob } from "./views/new.js";
import { TokenForm } from "./views/token.js";
import { Tokens } from "./views/tokens.js";

/** The pages that are not a job's. */
const titles = new Map([["new", "New topology"], ["tokens", "Tokens"]]);

/** @param {AbortSignal} signal */
async function watchJobs(signal) {
  const jobs = await listJobs(signal);
  await learnAccess(signal);
  record(jobs);
  return jobs;
}

function Console() {
  const { parts, params } = useRoute();
  const page = parts.slice(0, 2).join("/");
  const reading = useLive(watchJobs, [], Date.now);
  const { error, fresh, refresh } = reading;
  const main = useRef(/** @type {HTMLElement | null} */ (null));

  useEffect(() => {
    document.title = [...(parts.length > 1 ? parts.slice(1) : parts).toReversed(), "tine"].join(" · ");
  }, [parts]);
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
    // The page may be that of a job which has just been created.
    refresh();
  }, [page]);

  /** @param {Listed[]} jobs */
  function show(jobs) {
    const listed = jobs.find(({ name }) => name === parts[1]);
    // Nothing that a job's page holds may pass to a later job of the same name.
    return html`<${Page} key="${page} ${listed?.job.id}" ...${{ parts, params, jobs, listed, fresh, refresh }} />`;
  }

  return html`
    <${TopBar} here=${titles.get(parts[0]) ?? parts[1]} onSignOut=${refresh} />
    <main class="stack" ref=${main} tabindex="-1">
      <${Uploads} jobs=${reading.data ?? []} />
      ${hasStatus(error, 401, 403)
        ? html`<${TokenForm} refusal=${error} onToken=${refresh} />`
        : html`<${Shown} reading=${reading} show=${show} />`}
    </main>`;
}

/** @param {{parts: string[], params: URLSearchParams, jobs: Listed[], listed?: Listed, fresh: boolean, refresh: () => void}} props */
function Page({ parts: [section, name, tab, item], params, jobs, listed, fresh, refresh }) {
  const [crash] = useErrorBoundary((error) => reportError(error));
  if (crash) return html`<${Failure} error=${crash}><b>The console could not show this page.</b><//>`;
  if (section === "new") return html`<${GuardedPage} needs="admin"><${NewJob} params=${params} /><//>`;
  if (section === "tokens") return html`<${GuardedPage} needs="server"><${Tokens} jobs=${jobs} params=${params} /><//>`;
  if (!name) return html`<${JobList} jobs=${jobs} />`;
  if (listed) return html`<${JobView} ...${{ listed, tab, item, params, refresh }} />`;
  return fresh ? html`<${Empty} title="There is no job named ${name}"><a href=${href()}>See all jobs</a><//>` : html`<${Loading} />`;
}

/** @param {{here?: string, onSignOut: () => void}} props */
function TopBar({ here, onSignOut }) {
  function signOut() {
    token.forget();
    onSignOut();
  }
  return html`
    <header class="top">
      <nav class="grow" aria-label="Breadcrumbs">
        <a class="brand" href=${href()}><img src="console/icon.svg" alt="" />tine</a>
        <a href=${href()}>Jobs</a>
        ${here && html`<span aria-current="page">${here}</span>`}
      </nav>
      <a href=${href("tokens")}>Tokens</a>
      <a class="wide" href="docs">API reference</a>
      ${token.get() && html`<button onClick=${signOut}>Forget token</button>`}
    </header>`;
}

ignoreRepeats();
render(html`<${Console} />`, document.body);
feedExample();
