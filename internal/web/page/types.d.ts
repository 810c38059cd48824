// Generated from the protos by `go test ./internal/web -run Schema -update`. Do not edit.

export interface Calls {
  AbortUpdate: { request: AbortUpdateRequest; response: AbortUpdateResponse };
  CreateSignInCode: { request: CreateSignInCodeRequest; response: CreateSignInCodeResponse };
  DeleteReservation: { request: DeleteReservationRequest; response: DeleteReservationResponse };
  EditJob: { request: EditJobRequest; response: EditJobResponse };
  ExplainJob: { request: ExplainJobRequest; response: ExplainJobResponse };
  GetIdentity: { request: GetIdentityRequest; response: GetIdentityResponse };
  GetInstanceGrid: { request: GetInstanceGridRequest; response: GetInstanceGridResponse };
  GetJob: { request: GetJobRequest; response: GetJobResponse };
  GetNode: { request: GetNodeRequest; response: GetNodeResponse };
  GetNodeMap: { request: GetNodeMapRequest; response: GetNodeMapResponse };
  GetQueueTree: { request: GetQueueTreeRequest; response: GetQueueTreeResponse };
  GetRecentUse: { request: GetRecentUseRequest; response: GetRecentUseResponse };
  GetRole: { request: GetRoleRequest; response: GetRoleResponse };
  GetStatus: { request: GetStatusRequest; response: GetStatusResponse };
  GetTask: { request: GetTaskRequest; response: GetTaskResponse };
  GetTimeline: { request: GetTimelineRequest; response: GetTimelineResponse };
  GetUpdate: { request: GetUpdateRequest; response: GetUpdateResponse };
  GetUsage: { request: GetUsageRequest; response: GetUsageResponse };
  GetVersion: { request: GetVersionRequest; response: GetVersionResponse };
  HoldJob: { request: HoldJobRequest; response: HoldJobResponse };
  KillJob: { request: KillJobRequest; response: KillJobResponse };
  ListCronJobs: { request: ListCronJobsRequest; response: ListCronJobsResponse };
  ListDrivers: { request: ListDriversRequest; response: ListDriversResponse };
  ListHolds: { request: ListHoldsRequest; response: ListHoldsResponse };
  ListJobs: { request: ListJobsRequest; response: ListJobsResponse };
  ListNodes: { request: ListNodesRequest; response: ListNodesResponse };
  ListReservations: { request: ListReservationsRequest; response: ListReservationsResponse };
  ListRoles: { request: ListRolesRequest; response: ListRolesResponse };
  ListTasks: { request: ListTasksRequest; response: ListTasksResponse };
  ListUpdates: { request: ListUpdatesRequest; response: ListUpdatesResponse };
  ListVersions: { request: ListVersionsRequest; response: ListVersionsResponse };
  ListVolumes: { request: ListVolumesRequest; response: ListVolumesResponse };
  PauseUpdate: { request: PauseUpdateRequest; response: PauseUpdateResponse };
  PlanAction: { request: PlanActionRequest; response: PlanActionResponse };
  ReleaseJob: { request: ReleaseJobRequest; response: ReleaseJobResponse };
  RestartJob: { request: RestartJobRequest; response: RestartJobResponse };
  RestoreVersion: { request: RestoreVersionRequest; response: RestoreVersionResponse };
  ResumeUpdate: { request: ResumeUpdateRequest; response: ResumeUpdateResponse };
  RevokeToken: { request: RevokeTokenRequest; response: RevokeTokenResponse };
  RollBackUpdate: { request: RollBackUpdateRequest; response: RollBackUpdateResponse };
  RunCronJob: { request: RunCronJobRequest; response: RunCronJobResponse };
  ScaleJob: { request: ScaleJobRequest; response: ScaleJobResponse };
  SetMaintenance: { request: SetMaintenanceRequest; response: SetMaintenanceResponse };
  StreamLogs: { request: StreamLogsRequest; response: StreamLogsResponse };
  UnscheduleCronJob: { request: UnscheduleCronJobRequest; response: UnscheduleCronJobResponse };
}

export interface AbortUpdateRequest {
  requestId?: string;
  job?: string;
  id?: string;
  note?: string;
}

export interface CreateSignInCodeRequest {
  requestId?: string;
}

export interface DeleteReservationRequest {
  requestId?: string;
  name?: string;
}

export interface EditJobRequest {
  requestId?: string;
  job?: string;
  queue?: string;
  priority?: number;
  timeLimit?: string;
  maxRunning?: number;
  nice?: number;
  begin?: string;
}

export interface ExplainJobRequest {
  job?: string;
}

export interface GetIdentityRequest {
}

export interface GetInstanceGridRequest {
  job?: string;
  first?: number;
}

export interface GetJobRequest {
  job?: string;
  number?: string;
}

export interface GetNodeMapRequest {
  resource?: string;
  search?: string;
}

export interface GetNodeRequest {
  name?: string;
}

export interface GetQueueTreeRequest {
  pool?: string;
}

export interface GetRecentUseRequest {
  queue?: string;
  pool?: string;
  role?: string;
  parts?: number;
}

export interface GetRoleRequest {
  role?: string;
}

export interface GetStatusRequest {
  countJobs?: boolean;
}

export interface GetTaskRequest {
  id?: string;
}

export interface GetTimelineRequest {
  span?: string;
  resource?: string;
  search?: string;
  job?: string;
  pageSize?: number;
  pageToken?: string;
}

export interface GetUpdateRequest {
  job?: string;
  id?: string;
  withSteps?: boolean;
}

export interface GetUsageRequest {
  since?: string;
  until?: string;
  by?: string[];
  queue?: string;
  role?: string;
  user?: string;
}

export interface GetVersionRequest {
  job?: string;
  version?: number;
}

export interface HoldJobRequest {
  requestId?: string;
  job?: string;
  instances?: string;
}

export interface KillJobRequest {
  requestId?: string;
  job?: string;
  instances?: string;
  note?: string;
  onlyRun?: boolean;
}

export interface ListCronJobsRequest {
  job?: string;
  role?: string;
  next?: number;
  pageSize?: number;
  pageToken?: string;
}

export interface ListDriversRequest {
  kind?: string;
  pageSize?: number;
  pageToken?: string;
}

export interface ListHoldsRequest {
}

export interface ListJobsRequest {
  role?: string;
  environment?: string;
  queue?: string;
  user?: string;
  kind?: string;
  states?: string[];
  search?: string;
  pageSize?: number;
  pageToken?: string;
  waiting?: boolean;
  withSpecs?: boolean;
}

export interface ListNodesRequest {
  attributes?: Record<string, string>;
  pool?: string;
  maintenance?: string;
  pageSize?: number;
  pageToken?: string;
  names?: string[];
}

export interface ListReservationsRequest {
  pageSize?: number;
  pageToken?: string;
}

export interface ListRolesRequest {
  pageSize?: number;
  pageToken?: string;
}

export interface ListTasksRequest {
  job?: string;
  instances?: string;
  node?: string;
  role?: string;
  states?: string[];
  active?: boolean;
  pageSize?: number;
  pageToken?: string;
  ofDrivers?: boolean;
  withSpecs?: boolean;
}

export interface ListUpdatesRequest {
  job?: string;
  active?: boolean;
  pageSize?: number;
  pageToken?: string;
  role?: string;
}

export interface ListVersionsRequest {
  job?: string;
}

export interface ListVolumesRequest {
  within?: string;
  node?: string;
  pageSize?: number;
  pageToken?: string;
}

export interface PauseUpdateRequest {
  requestId?: string;
  job?: string;
  id?: string;
  note?: string;
}

export interface PlanActionRequest {
  killJob?: KillJobRequest;
  restartJob?: RestartJobRequest;
  scaleJob?: ScaleJobRequest;
  editJob?: EditJobRequest;
  holdJob?: HoldJobRequest;
  releaseJob?: ReleaseJobRequest;
  runCronJob?: RunCronJobRequest;
  unscheduleCronJob?: UnscheduleCronJobRequest;
  restoreVersion?: RestoreVersionRequest;
  pauseUpdate?: PauseUpdateRequest;
  resumeUpdate?: ResumeUpdateRequest;
  rollBackUpdate?: RollBackUpdateRequest;
  abortUpdate?: AbortUpdateRequest;
  setMaintenance?: SetMaintenanceRequest;
  deleteReservation?: DeleteReservationRequest;
}

export interface ReleaseJobRequest {
  requestId?: string;
  job?: string;
  instances?: string;
}

export interface RestartJobRequest {
  requestId?: string;
  job?: string;
  instances?: string;
  all?: boolean;
}

export interface RestoreVersionRequest {
  requestId?: string;
  job?: string;
  version?: number;
}

export interface ResumeUpdateRequest {
  requestId?: string;
  job?: string;
  id?: string;
  note?: string;
}

export interface RevokeTokenRequest {
  requestId?: string;
  id?: string;
}

export interface RollBackUpdateRequest {
  requestId?: string;
  job?: string;
  id?: string;
  note?: string;
}

export interface RunCronJobRequest {
  requestId?: string;
  job?: string;
}

export interface ScaleJobRequest {
  requestId?: string;
  job?: string;
  instances?: number;
}

export interface SetMaintenanceRequest {
  requestId?: string;
  nodes?: string[];
  attributes?: Record<string, string>;
  maintenance?: string;
  timeout?: string;
  availability?: Availability;
}

export interface StreamLogsRequest {
  task?: string;
  job?: string;
  instance?: number;
  stream?: string;
  tail?: number;
  follow?: boolean;
  stdoutFrom?: string;
  stderrFrom?: string;
  process?: string;
}

export interface UnscheduleCronJobRequest {
  requestId?: string;
  job?: string;
}

export interface AbortUpdateResponse {
}

export interface Availability {
  maxDown: number;
  minUp: number;
  minUpPercent: number;
  upFor?: string;
  surge: number;
}

export interface Cause {
  kind: string;
  tasks: number;
  message: string;
  remedy: string;
  queue: string;
  position: number;
  shortfalls: Shortfall[];
  nodes: NodeCount[];
}

export interface Checkpoint {
  signal: string;
  before?: string;
  to: string;
}

export interface Command {
  shell: string;
  args: string[];
}

export interface Constraint {
  attribute: string;
  in: string[];
  notIn: string[];
  limit: number;
}

export interface CreateSignInCodeResponse {
  code: string;
  expires?: string;
}

export interface CronJob {
  job: string;
  schedule: string;
  timeZone: string;
  onOverlap: string;
  running: boolean;
  next: string[];
  firings: Firing[];
}

export interface DeleteReservationResponse {
}

export interface Dependency {
  job: string;
  when: string;
  instances: string;
}

export interface Download {
  url: string;
  path: string;
  sha256: string;
  executable: boolean;
}

export interface DrainBlocker {
  job: string;
  message: string;
  until?: string;
}

export interface Driver {
  id: string;
  kind: string;
  roles: string[];
  timeout?: string;
  info: string;
  title: string;
  user: string;
  created?: string;
  ended?: string;
  attached: boolean;
}

export interface EditJobResponse {
  warnings: string[];
}

export interface ExplainJobResponse {
  explanation?: Explanation;
}

export interface Explanation {
  job: string;
  summary: string;
  waiting: number;
  placed: number;
  causes: Cause[];
  expectedStart?: string;
  earliestStart?: string;
  latestStart?: string;
}

export interface FieldChange {
  path: string;
  old: string;
  new: string;
}

export interface Firing {
  due?: string;
  outcome: string;
  manual: boolean;
  message: string;
}

export interface Footprint {
  tasks: string;
  jobs: string;
  storageBytes: string;
}

export interface GetIdentityResponse {
  identity?: Identity;
}

export interface GetInstanceGridResponse {
  spans: InstanceSpan[];
  next: number;
}

export interface GetJobResponse {
  job?: Job;
  spec?: JobSpec;
  redacted: boolean;
  imageDigests: Record<string, string>;
}

export interface GetNodeMapResponse {
  names: string[];
  states: string[];
  capacity: number[];
  used: number[];
  maintenance: string[];
}

export interface GetNodeResponse {
  node?: Node;
  gpuUsers: GpuUser[];
}

export interface GetQueueTreeResponse {
  queues: Queue[];
  pools: string[];
  revocable: Record<string, number>;
}

export interface GetRecentUseResponse {
  samples: UseSample[];
}

export interface GetRoleResponse {
  role?: Role;
}

export interface GetStatusResponse {
  leader: string;
  servers: string[];
  version: string;
  nodes: number;
  connectedNodes: number;
  jobs: number;
  tasks: Record<string, number>;
  capacity: Record<string, number>;
  used: Record<string, number>;
  demand: Record<string, number>;
  jobsByState: Record<string, number>;
  connectedByMaintenance: Record<string, number>;
  silentByMaintenance: Record<string, number>;
  warning: string;
  clockWarning: string;
  unreachableServers: string[];
}

export interface GetTaskResponse {
  task?: Task;
}

export interface GetTimelineResponse {
  now?: string;
  foreseenUntil?: string;
  nodes: NodeTimeline[];
  nextPageToken: string;
  waiting: Explanation[];
  waitingJobs: number;
}

export interface GetUpdateResponse {
  update?: Update;
  steps: UpdateStep[];
}

export interface GetUsageResponse {
  since?: string;
  until?: string;
  rows: Usage[];
  total?: Usage;
}

export interface GetVersionResponse {
  version?: Version;
  spec?: JobSpec;
  redacted: boolean;
}

export interface GpuUser {
  device: number;
  job: string;
}

export interface Group {
  name: string;
  instances?: number;
  resources: Record<string, number>;
  command?: Command;
  env: Record<string, string>;
  ports: string[];
  fixedPorts: Record<string, number>;
  image: string;
  constraints: Constraint[];
  timeLimit?: string;
  leads: boolean;
}

export interface Health {
  http: string;
  port: string;
  command?: Command;
  grace?: string;
  interval?: string;
  timeout?: string;
  failures?: number;
  successes?: number;
}

export interface HeldNode {
  node: string;
  tasks: number;
  resources: Record<string, number>;
}

export interface Hold {
  job: string;
  queue: string;
  pool: string;
  expectedStart?: string;
  need: Record<string, number>;
  nodes: HeldNode[];
  ceiling: string;
}

export interface HoldJobResponse {
}

export interface Identity {
  user: string;
  groups: string[];
  admin: boolean;
}

export interface InlineFile {
  path: string;
  content: string;
  executable: boolean;
  template: string;
  onChange: string;
}

export interface InstanceSpan {
  first: number;
  count: number;
  state: string;
  version: number;
}

export interface Job {
  job: string;
  kind: string;
  state: string;
  queue: string;
  tier: string;
  priority: number;
  user: string;
  version: number;
  instances: number;
  tasks: Record<string, number>;
  succeeded: number;
  failed: number;
  resources: Record<string, number>;
  created?: string;
  ended?: string;
  update: string;
  message: string;
  spec?: JobSpec;
  number: string;
  endedTasks: Record<string, number>;
  held: boolean;
  groups: JobGroup[];
  title: string;
}

export interface JobGroup {
  name: string;
  instances: string;
  resources: Record<string, number>;
}

export interface JobSpec {
  job: string;
  title: string;
  kind: string;
  instances?: number;
  queue: string;
  pool: string;
  tier: string;
  priority?: number;
  resources: Record<string, number>;
  ports: string[];
  fixedPorts: Record<string, number>;
  volumes: VolumeUse[];
  everyNode: boolean;
  command?: Command;
  env: Record<string, string>;
  health?: Health;
  constraints: Constraint[];
  topology?: Topology;
  reservation: string;
  timeLimit?: string;
  killGrace?: string;
  lostAfter?: string;
  atMostOnce: boolean;
  logs?: LogRetention;
  image: string;
  imageArgs: string[];
  imageSecret: string;
  mounts: Mount[];
  files: InlineFile[];
  downloads: Download[];
  secrets: SecretUse[];
  cpuCap: boolean;
  maxProcesses: number;
  lendsTo: string;
  annotations: Record<string, string>;
  maxFailures?: number;
  gang: boolean;
  after: string[];
  dependencies: Dependency[];
  indices: string;
  maxRunning: number;
  retryOn: string[];
  rerun?: boolean;
  checkpoint?: Checkpoint;
  begin?: string;
  hold: boolean;
  nice: number;
  notify?: Notify;
  update?: UpdatePolicy;
  availability?: Availability;
  schedule: string;
  timeZone: string;
  onOverlap: string;
  groups: Group[];
  stop?: StopPolicy;
  init: NamedCommand[];
  sidecars: NamedCommand[];
  api: string;
  workdir: string;
  output?: Output;
  attached: boolean;
  plainEnv: boolean;
  umask: string;
}

export interface KillJobResponse {
}

export interface ListCronJobsResponse {
  cronJobs: CronJob[];
  nextPageToken: string;
}

export interface ListDriversResponse {
  drivers: Driver[];
  nextPageToken: string;
}

export interface ListHoldsResponse {
  holds: Hold[];
}

export interface ListJobsResponse {
  jobs: Job[];
  nextPageToken: string;
}

export interface ListNodesResponse {
  nodes: Node[];
  nextPageToken: string;
}

export interface ListReservationsResponse {
  reservations: Reservation[];
  nextPageToken: string;
}

export interface ListRolesResponse {
  roles: Role[];
  nextPageToken: string;
}

export interface ListTasksResponse {
  tasks: Task[];
  specs: JobSpec[];
  nextPageToken: string;
}

export interface ListUpdatesResponse {
  updates: Update[];
  nextPageToken: string;
}

export interface ListVersionsResponse {
  versions: Version[];
}

export interface ListVolumesResponse {
  volumes: Volume[];
  nextPageToken: string;
}

export interface LogRetention {
  files?: number;
  fileBytes?: string;
}

export interface Mount {
  source: string;
  target: string;
  writable: boolean;
}

export interface NamedCommand {
  name: string;
  command?: Command;
}

export interface Node {
  name: string;
  connected: boolean;
  maintenance: string;
  address: string;
  pool: string;
  attributes: Record<string, string>;
  resources: string;
  capacity: Record<string, number>;
  used: Record<string, number>;
  revocable: Record<string, number>;
  gpus: number[];
  tasks: number;
  notes: string[];
  drainDeadline?: string;
  blockers: DrainBlocker[];
  silentSince?: string;
}

export interface NodeCount {
  reason: string;
  count: number;
}

export interface NodeTimeline {
  node: string;
  capacity: number;
  state: string;
  maintenance: string;
  stays: Stay[];
  cutAt?: string;
}

export interface Notify {
  when: string[];
  mail: string;
}

export interface Outcome {
  kind: string;
  name: string;
  action: string;
  version: number;
  update: string;
  ended: string;
}

export interface Output {
  stdout: string;
  stderr: string;
  stdin: string;
  truncate: boolean;
}

export interface PauseUpdateResponse {
}

export interface PlanActionResponse {
  plan?: PlanResponse;
  instances: PlannedInstances[];
}

export interface PlanResponse {
  changes: PlannedChange[];
  quotas: PlannedQuota[];
  placements: PlannedPlacement[];
  victims: PlannedVictim[];
  waiting: Explanation[];
  warnings: string[];
}

export interface PlannedChange {
  kind: string;
  name: string;
  action: string;
  fields: FieldChange[];
}

export interface PlannedInstances {
  job: string;
  effect: string;
  instances: string;
  count: number;
}

export interface PlannedPlacement {
  job: string;
  node: string;
  tasks: number;
  afterEviction: boolean;
}

export interface PlannedQuota {
  role: string;
  quota: Record<string, number>;
  before: Record<string, number>;
  after: Record<string, number>;
}

export interface PlannedVictim {
  job: string;
  instance: number;
  task: string;
  node: string;
  message: string;
}

export interface Queue {
  path: string;
  leaf: boolean;
  state: string;
  guarantee: Record<string, number>;
  maximum: Record<string, number>;
  used: Record<string, number>;
  borrowed: Record<string, number>;
  headroom: Record<string, number>;
  demand: Record<string, number>;
  jobs: number;
  placedTasks: number;
  pendingTasks: number;
  runningJobs: number;
}

export interface QuotaUse {
  prodShared: Record<string, number>;
  prodDedicated: Record<string, number>;
  nonProdShared: Record<string, number>;
  nonProdDedicated: Record<string, number>;
}

export interface ReleaseJobResponse {
}

export interface Reservation {
  spec?: ReservationSpec;
  start?: string;
  end?: string;
  inForce: boolean;
  nodes: Record<string, number>;
  missing: number;
  used: Record<string, number>;
}

export interface ReservationSpec {
  name: string;
  role: string;
  instances?: number;
  resources: Record<string, number>;
  pool: string;
  constraints: Constraint[];
  nodes: string[];
  start?: string;
  startAfter?: string;
  duration?: string;
}

export interface ResourceHours {
  cpuHours: number;
  memGibHours: number;
  gpuHours: number;
}

export interface RestartJobResponse {
}

export interface RestoreVersionResponse {
  outcome?: Outcome;
}

export interface ResumeUpdateResponse {
}

export interface RevokeTokenResponse {
}

export interface Role {
  role: string;
  members: string[];
  account: string;
  quota: Record<string, number>;
  limit: Record<string, number>;
  used?: QuotaUse;
  running: Record<string, number>;
  footprint?: Footprint;
  maxFootprint?: Footprint;
}

export interface RollBackUpdateResponse {
}

export interface RunCronJobResponse {
}

export interface ScaleJobResponse {
}

export interface SecretUse {
  name: string;
  env: string;
  path: string;
}

export interface SetMaintenanceResponse {
  nodes: string[];
  warnings: string[];
}

export interface Shortfall {
  resource: string;
  asked: number;
  used: number;
  allowed: number;
}

export interface Stay {
  kind: string;
  name: string;
  amount: number;
  tasks: number;
  start?: string;
  end?: string;
}

export interface StopPolicy {
  signal: string;
  delay?: string;
  to: string;
}

export interface StreamLogsResponse {
  task: string;
  stderr: boolean;
  data: string;
  end: string;
}

export interface Task {
  id: string;
  job: string;
  instance: number;
  state: string;
  reason: string;
  message: string;
  node: string;
  exitCode?: number;
  version: number;
  ports: Record<string, number>;
  gpus: number[];
  created?: string;
  started?: string;
  changed?: string;
  lingering: boolean;
  placed?: string;
  previous: string;
  failures: number;
  restarts: number;
  spec: number;
  group: string;
  outgoing: boolean;
  misplaced: boolean;
  peakMem?: number;
  cpuSeconds?: number;
  signal: number;
}

export interface Topology {
  require: string[];
  prefer: string[];
}

export interface UnscheduleCronJobResponse {
}

export interface Update {
  id: string;
  job: string;
  state: string;
  active: boolean;
  message: string;
  user: string;
  fromVersion: number;
  toVersion: number;
  started?: string;
  ended?: string;
  total: number;
  done: number;
  failed: number;
  progress: UpdateProgress[];
  failedTask: string;
  policy?: UpdatePolicy;
  history: UpdateChange[];
  annotations: Record<string, string>;
}

export interface UpdateChange {
  state: string;
  time?: string;
  user: string;
  message: string;
}

export interface UpdatePass {
  began?: string;
  ended?: string;
  failed: boolean;
}

export interface UpdatePolicy {
  strategy: string;
  batch: number[];
  pauseAfterBatch: boolean;
  watch?: string;
  deadline?: string;
  maxInstanceFailures: number;
  maxFailedInstances: number;
  rollback?: boolean;
  pulse?: string;
  instances: string;
}

export interface UpdateProgress {
  instances: string;
  state: string;
}

export interface UpdateStep {
  instance: number;
  addition: boolean;
  removal: boolean;
  fromVersion: number;
  forward?: UpdatePass;
  back?: UpdatePass;
}

export interface Usage {
  queue: string;
  role: string;
  user: string;
  used?: ResourceHours;
  borrowed?: ResourceHours;
  preempted?: ResourceHours;
  preemptions: string;
}

export interface UseSample {
  time?: string;
  used: Record<string, number>;
  demand: Record<string, number>;
  guarantee: Record<string, number>;
}

export interface Version {
  version: number;
  user: string;
  created?: string;
  instances: number;
  current: boolean;
}

export interface Volume {
  name: string;
  node: string;
  size: number;
  status: string;
  task: string;
  directory: string;
  created?: string;
  annotations: Record<string, string>;
}

export interface VolumeUse {
  name: string;
  size: number;
  path: string;
  from: string;
}
