// What the console's replies hold, as far as the page reads them.

type Answer = string | { classify: string };
type Choice = { answer: Answer; label: string };
type Field = { label: string; lines: string[] };
type Card = {
  id: string;
  class: string;
  targets: string[];
  fields: Field[];
  choices: Choice[];
  with_passkey: Choice[];
  untrusted: string[];
  asks_for: string | null;
  expires: number;
};
type Process = { id: string; process: string; workspace: string; task: string | null };
type Grant = { target: string; seconds_left: number };
type Running = Process & { revoked: boolean; paused: boolean; grants: Grant[] };
type Overview = {
  digest: string;
  status: { log_writable: boolean | null; notices: string[] };
  cards: Card[];
  sessions: Running[];
};

type Passkey = { name: string; id: string; algorithm: number; public_key: string };
type Proof = { action: string; nonce: string; passkey: Passkey };
type Origin = { value: string; source: string; hidden: string | null; passage?: string };
type Activity = {
  id: string;
  time: string;
  class: string;
  targets: string[];
  credential: string | null;
  request: {
    method: string;
    url: string;
    command?: string;
    body?: { start: string; length: number };
  };
  decided_by: string;
  answered?: { time: string; answer: Answer; by: { passkey?: Proof } | null };
  outcome: string;
  status: number | null;
  duration_ms: number | null;
  code?: string;
  reason?: string;
  doubt?: string;
  failure?: string;
  recording?: { text: string };
  flags?: { why: string; excerpt: string }[];
};
type Past = Process & {
  started: string;
  ended: string | null;
  why: string | null;
  history: { time: string; change: string; what: string | null }[];
};
type Trace = {
  sources: { id: string; read: Activity | null; origins: Origin[] }[];
  more_sources: number;
  action: Activity;
  card: { text: string; cut: boolean; masked: boolean } | null;
  sanitized: string[];
  sequels: { action: Activity; origins: Origin[] }[];
  has_more_sequels: boolean;
  session: Past | null;
};
type Verification = {
  status: "intact" | "torn" | "unanchored" | "tampered";
  records: number;
  pruned: { records: number } | null;
  tears: number;
  problem: string | null;
  key: string | null;
};

type Claim = {
  id: string;
  claim: string;
  trust: "held" | "unreviewed" | "reviewed";
  project: string;
  source: string[];
  session: string;
  collected_at: number;
  expires_at: number;
};

type Account = { name: string; connected: boolean; oauth: boolean };

type Replies = {
  watch: Overview;
  body: { bytes: number; lines: string[] };
  challenge: { challenge: string; passkeys: string[] };
  credentials: { secrets: string[]; passkeys: Passkey[] };
  "secret-parts": string[];
  "give-secret": string[];
  activity: { rows: Activity[]; next: number | null };
  history: { rows: Past[]; total: number };
  trace: { trace: Trace; proof_fault: string | null };
  verify: Verification;
  claims: Claim[];
  "change-claim": number;
} & Record<
  "answer" | "revoke" | "stop" | "add-passkey" | "remove-passkey" | "lock" | "sign-out",
  null
>;

type Child = Node | string | false | null | undefined | Child[];
type View = { title: string; node: HTMLElement; update?: (overview: Overview) => void };
