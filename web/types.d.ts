// The answers of the HTTP API, as the console holds them.

/** JSON that has lost neither digits nor the order of keys. */
type Json = null | boolean | string | import("./console/core/json.js").Digits | Json[] | Tuple;
interface Tuple extends Map<string, Json> {}

type Fault = { message: string; path?: string; line?: number; column?: number };

/** What useLive gives. */
type Reading<T> = {
  data?: T;
  /** When the data was read, in seconds since the epoch. */
  readAt?: number;
  /** Why the last attempt failed. Any data is then from an earlier one. */
  error?: Error;
  /** Whether an attempt has ended since the inputs changed, or `refresh` was called. */
  fresh: boolean;
  isSlow: boolean;
  /** Reads again at once. The data stays meanwhile. */
  refresh: () => void;
};

type Job = {
  /** A job that is deleted and created again has another. */
  id: number;
  status: "running" | "paused" | "rebuilding" | "stalled" | "failed";
  accepted_batch_id: number;
  committed_batch_id: number;
  accepted_tuples: number;
  committed_tuples: number;
  lag: number;
  dead_letters: Record<string, number>;
  duplicates: number;
  node: string | null;
  error: string | null;
  rebuild?: { committed_batch_id: number; dead_letters: number; error: string | null };
  connectors: Connector[];
  retained?: { batches_bytes: number; outputs_bytes: number; past_limits: string[] };
};
type Connector = {
  name: string;
  kind: "postgres" | "kafka" | "webhook";
  status: "starting" | "running" | "retrying" | "failed";
  lag: number;
  error: string | null;
};
type ConnectorPlan = {
  name: string;
  kind: Connector["kind"] | "verify";
  connection: string;
  table?: string;
  topic?: string;
  scheme?: string;
  from?: string;
  stage?: number;
};
type Listed = { name: string; version: number; job: Job };
type Topology = { definition: Tuple; document: string; job: Job; etag: string };

type Field = { name: string; type: string; required?: boolean; header?: string };
type Shape = { name: string; fields: Field[]; connector?: ConnectorPlan };
type StateShape = { name: string; key: Field[]; values: Field[]; rolls_up: boolean; columns?: Field[] };
type Schema = { sources: Shape[]; states: StateShape[]; outputs: Shape[]; queries: Shape[] };

type Stage = { id: number; parallelism: number; steps: string[] };
type Edge = { from: number; to: number; grouping: string; key?: string[] };
type ViewPlan = { name: string; operators: { does: string; inputs?: number[]; stores?: string; grows?: boolean }[] };
type Plan = { stages: Stage[]; edges: Edge[]; views?: ViewPlan[]; connectors?: ConnectorPlan[] };

type StepCounts = { step: string; in: number; out: number; failed: number };
type Commit = { committed_at: string; seconds: number; steps: StepCounts[] | null };

type Item = { path: string; message: string };
type Update = Record<"kept" | "added" | "rebuilt" | "dropped", Item[]> & {
  action: "none" | "create" | "update" | "rebuild";
  definition: Tuple;
  warnings: Fault[];
  refusal?: string;
  /** Only a dry run has it. `definition` above is the stored one. */
  proposed?: { definition: Tuple; plan: Plan };
  etag: string;
};

type Receipt = { accepted: number; rejected: number; ignored_fields: string[]; dead_letters?: number };
/** That of a file, or of a push. */
type UploadReceipt = Receipt & { notes?: string[] | null; committed?: boolean; skipped?: number; skipped_line?: number; equals?: string };
type RetryReceipt = {
  retried: number;
  already_retried: number;
  reasons: { step: string; count: number; reason: string }[];
  dead_letters?: number;
};
type PageQuery = { limit: number; cursor?: string };
type RowPage = { batch_id: number; failing?: number; copying?: boolean; rows: Tuple[]; cursor: string | null };
type FeedItem = { batch_id: number; tuple: Json; step?: string; code?: string; error?: string; retried?: boolean };
type FeedPage = { items: FeedItem[]; cursor: string };
type TupleItem = FeedItem & { change?: string };
type TuplePage = { items: TupleItem[]; gaps?: { message: string }[]; cursor: string | null };
type Format = "json" | "csv" | "text";
type Draft = { document: string; format: Format; sample: string; notes: string[] };
type DryRun = { plan: Plan; ignored: Fault[]; states: Map<string, Tuple[]>; outputs: Map<string, Tuple[]>; deadLetters: FeedItem[] };

/** What an erasure is for. */
type Subject = { field: string; value: string };
type Erasure = {
  batch_id: number | null;
  field: string;
  status: "dry_run" | "waiting" | "erasing" | "done" | "skipped";
  requested_at: string;
  removed: Item[];
  remaining: Item[];
};

type Token = Partial<Record<"states" | "outputs" | "sources", string[]>> & {
  id: string;
  name: string;
  scopes: string[];
  topology: string | null;
  where?: Tuple;
  created_at: string;
  expires_at: string | null;
};

type Access = { scopes: string[]; topology: string | null };

type Load = {
  id: number;
  source: string;
  path: string;
  engine: "local" | "spark";
  every?: string;
  created_at: string;
  status: "running" | "watching" | "done" | "failed" | "cancelled";
  files: number;
  bytes: number;
  total_bytes: number;
  accepted: number;
  rejected: number;
  skipped_files: number;
  changed_files: string[];
  notes: string[];
  error: string | null;
};
type LoadPage = { loads: Load[]; cursor: string | null };
type SparkPlan = { source: string; steps: string[]; sql: string | null; refusal?: Fault };

/** What each tab of a job is given. `item` is the part of the URL after the tab's. */
type TabProps = Listed & { schema: Schema; plan: Plan; definition: Tuple; item?: string; params: URLSearchParams };

type Children = import("preact").ComponentChildren;
type EventOn<Target, Kind extends Event = Event> = Kind & { currentTarget: Target };
