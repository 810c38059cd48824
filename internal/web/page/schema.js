// Generated from the protos by `go test ./internal/web -run Schema -update`. Do not edit.

/** @type {Record<keyof import('./types.js').Calls, [service: string, response: string]>} */
export const routes = {
  AbortUpdate: ["UpdateService", "AbortUpdateResponse"],
  CreateSignInCode: ["TokenService", "CreateSignInCodeResponse"],
  DeleteReservation: ["ReservationService", "DeleteReservationResponse"],
  EditJob: ["JobService", "EditJobResponse"],
  ExplainJob: ["JobService", "ExplainJobResponse"],
  GetIdentity: ["TokenService", "GetIdentityResponse"],
  GetInstanceGrid: ["JobService", "GetInstanceGridResponse"],
  GetJob: ["JobService", "GetJobResponse"],
  GetNode: ["NodeService", "GetNodeResponse"],
  GetNodeMap: ["NodeService", "GetNodeMapResponse"],
  GetQueueTree: ["QueueService", "GetQueueTreeResponse"],
  GetRecentUse: ["UsageService", "GetRecentUseResponse"],
  GetRole: ["RoleService", "GetRoleResponse"],
  GetStatus: ["StatusService", "GetStatusResponse"],
  GetTask: ["TaskService", "GetTaskResponse"],
  GetTimeline: ["NodeService", "GetTimelineResponse"],
  GetUpdate: ["UpdateService", "GetUpdateResponse"],
  GetUsage: ["UsageService", "GetUsageResponse"],
  GetVersion: ["UpdateService", "GetVersionResponse"],
  HoldJob: ["JobService", "HoldJobResponse"],
  KillJob: ["JobService", "KillJobResponse"],
  ListCronJobs: ["CronService", "ListCronJobsResponse"],
  ListDrivers: ["DriverService", "ListDriversResponse"],
  ListHolds: ["NodeService", "ListHoldsResponse"],
  ListJobs: ["JobService", "ListJobsResponse"],
  ListNodes: ["NodeService", "ListNodesResponse"],
  ListReservations: ["ReservationService", "ListReservationsResponse"],
  ListRoles: ["RoleService", "ListRolesResponse"],
  ListTasks: ["TaskService", "ListTasksResponse"],
  ListUpdates: ["UpdateService", "ListUpdatesResponse"],
  ListVersions: ["UpdateService", "ListVersionsResponse"],
  ListVolumes: ["VolumeService", "ListVolumesResponse"],
  PauseUpdate: ["UpdateService", "PauseUpdateResponse"],
  PlanAction: ["ActionService", "PlanActionResponse"],
  ReleaseJob: ["JobService", "ReleaseJobResponse"],
  RestartJob: ["JobService", "RestartJobResponse"],
  RestoreVersion: ["UpdateService", "RestoreVersionResponse"],
  ResumeUpdate: ["UpdateService", "ResumeUpdateResponse"],
  RevokeToken: ["TokenService", "RevokeTokenResponse"],
  RollBackUpdate: ["UpdateService", "RollBackUpdateResponse"],
  RunCronJob: ["CronService", "RunCronJobResponse"],
  ScaleJob: ["JobService", "ScaleJobResponse"],
  SetMaintenance: ["NodeService", "SetMaintenanceResponse"],
  StreamLogs: ["TaskService", "StreamLogsResponse"],
  UnscheduleCronJob: ["CronService", "UnscheduleCronJobResponse"],
};

/** @type {Record<string, {zeros: object, nested: Record<string, string>}>} */
export const messages = {
  AbortUpdateResponse: {
    zeros: {},
    nested: {},
  },
  Availability: {
    zeros: {maxDown: 0, minUp: 0, minUpPercent: 0, surge: 0},
    nested: {},
  },
  Cause: {
    zeros: {kind: "", tasks: 0, message: "", remedy: "", queue: "", position: 0, shortfalls: [], nodes: []},
    nested: {shortfalls: "Shortfall", nodes: "NodeCount"},
  },
  Checkpoint: {
    zeros: {signal: "", to: ""},
    nested: {},
  },
  Command: {
    zeros: {shell: "", args: []},
    nested: {},
  },
  Constraint: {
    zeros: {attribute: "", in: [], notIn: [], limit: 0},
    nested: {},
  },
  CreateSignInCodeResponse: {
    zeros: {code: ""},
    nested: {},
  },
  CronJob: {
    zeros: {job: "", schedule: "", timeZone: "", onOverlap: "", running: false, next: [], firings: []},
    nested: {firings: "Firing"},
  },
  DeleteReservationResponse: {
    zeros: {},
    nested: {},
  },
  Dependency: {
    zeros: {job: "", when: "", instances: ""},
    nested: {},
  },
  Download: {
    zeros: {url: "", path: "", sha256: "", executable: false},
    nested: {},
  },
  DrainBlocker: {
    zeros: {job: "", message: ""},
    nested: {},
  },
  Driver: {
    zeros: {id: "", kind: "", roles: [], info: "", title: "", user: "", attached: false},
    nested: {},
  },
  EditJobResponse: {
    zeros: {warnings: []},
    nested: {},
  },
  ExplainJobResponse: {
    zeros: {},
    nested: {explanation: "Explanation"},
  },
  Explanation: {
    zeros: {job: "", summary: "", waiting: 0, placed: 0, causes: []},
    nested: {causes: "Cause"},
  },
  FieldChange: {
    zeros: {path: "", old: "", new: ""},
    nested: {},
  },
  Firing: {
    zeros: {outcome: "", manual: false, message: ""},
    nested: {},
  },
  Footprint: {
    zeros: {tasks: "0", jobs: "0", storageBytes: "0"},
    nested: {},
  },
  GetIdentityResponse: {
    zeros: {},
    nested: {identity: "Identity"},
  },
  GetInstanceGridResponse: {
    zeros: {spans: [], next: 0},
    nested: {spans: "InstanceSpan"},
  },
  GetJobResponse: {
    zeros: {redacted: false, imageDigests: {}},
    nested: {job: "Job", spec: "JobSpec"},
  },
  GetNodeMapResponse: {
    zeros: {names: [], states: [], capacity: [], used: [], maintenance: []},
    nested: {},
  },
  GetNodeResponse: {
    zeros: {gpuUsers: []},
    nested: {node: "Node", gpuUsers: "GpuUser"},
  },
  GetQueueTreeResponse: {
    zeros: {queues: [], pools: [], revocable: {}},
    nested: {queues: "Queue"},
  },
  GetRecentUseResponse: {
    zeros: {samples: []},
    nested: {samples: "UseSample"},
  },
  GetRoleResponse: {
    zeros: {},
    nested: {role: "Role"},
  },
  GetStatusResponse: {
    zeros: {leader: "", servers: [], version: "", nodes: 0, connectedNodes: 0, jobs: 0, tasks: {}, capacity: {}, used: {}, demand: {}, jobsByState: {}, connectedByMaintenance: {}, silentByMaintenance: {}, warning: "", clockWarning: "", unreachableServers: []},
    nested: {},
  },
  GetTaskResponse: {
    zeros: {},
    nested: {task: "Task"},
  },
  GetTimelineResponse: {
    zeros: {nodes: [], nextPageToken: "", waiting: [], waitingJobs: 0},
    nested: {nodes: "NodeTimeline", waiting: "Explanation"},
  },
  GetUpdateResponse: {
    zeros: {steps: []},
    nested: {update: "Update", steps: "UpdateStep"},
  },
  GetUsageResponse: {
    zeros: {rows: []},
    nested: {rows: "Usage", total: "Usage"},
  },
  GetVersionResponse: {
    zeros: {redacted: false},
    nested: {version: "Version", spec: "JobSpec"},
  },
  GpuUser: {
    zeros: {device: 0, job: ""},
    nested: {},
  },
  Group: {
    zeros: {name: "", resources: {}, env: {}, ports: [], fixedPorts: {}, image: "", constraints: [], leads: false},
    nested: {command: "Command", constraints: "Constraint"},
  },
  Health: {
    zeros: {http: "", port: ""},
    nested: {command: "Command"},
  },
  HeldNode: {
    zeros: {node: "", tasks: 0, resources: {}},
    nested: {},
  },
  Hold: {
    zeros: {job: "", queue: "", pool: "", need: {}, nodes: [], ceiling: ""},
    nested: {nodes: "HeldNode"},
  },
  HoldJobResponse: {
    zeros: {},
    nested: {},
  },
  Identity: {
    zeros: {user: "", groups: [], admin: false},
    nested: {},
  },
  InlineFile: {
    zeros: {path: "", content: "", executable: false, template: "", onChange: ""},
    nested: {},
  },
  InstanceSpan: {
    zeros: {first: 0, count: 0, state: "", version: 0},
    nested: {},
  },
  Job: {
    zeros: {job: "", kind: "", state: "", queue: "", tier: "", priority: 0, user: "", version: 0, instances: 0, tasks: {}, succeeded: 0, failed: 0, resources: {}, update: "0", message: "", number: "0", endedTasks: {}, held: false, groups: [], title: ""},
    nested: {spec: "JobSpec", groups: "JobGroup"},
  },
  JobGroup: {
    zeros: {name: "", instances: "", resources: {}},
    nested: {},
  },
  JobSpec: {
    zeros: {job: "", title: "", kind: "", queue: "", pool: "", tier: "", resources: {}, ports: [], fixedPorts: {}, volumes: [], everyNode: false, env: {}, constraints: [], reservation: "", atMostOnce: false, image: "", imageArgs: [], imageSecret: "", mounts: [], files: [], downloads: [], secrets: [], cpuCap: false, maxProcesses: 0, lendsTo: "", annotations: {}, gang: false, after: [], dependencies: [], indices: "", maxRunning: 0, retryOn: [], hold: false, nice: 0, schedule: "", timeZone: "", onOverlap: "", groups: [], init: [], sidecars: [], api: "", workdir: "", attached: false, plainEnv: false, umask: ""},
    nested: {volumes: "VolumeUse", command: "Command", health: "Health", constraints: "Constraint", topology: "Topology", logs: "LogRetention", mounts: "Mount", files: "InlineFile", downloads: "Download", secrets: "SecretUse", dependencies: "Dependency", checkpoint: "Checkpoint", notify: "Notify", update: "UpdatePolicy", availability: "Availability", groups: "Group", stop: "StopPolicy", init: "NamedCommand", sidecars: "NamedCommand", output: "Output"},
  },
  KillJobResponse: {
    zeros: {},
    nested: {},
  },
  ListCronJobsResponse: {
    zeros: {cronJobs: [], nextPageToken: ""},
    nested: {cronJobs: "CronJob"},
  },
  ListDriversResponse: {
    zeros: {drivers: [], nextPageToken: ""},
    nested: {drivers: "Driver"},
  },
  ListHoldsResponse: {
    zeros: {holds: []},
    nested: {holds: "Hold"},
  },
  ListJobsResponse: {
    zeros: {jobs: [], nextPageToken: ""},
    nested: {jobs: "Job"},
  },
  ListNodesResponse: {
    zeros: {nodes: [], nextPageToken: ""},
    nested: {nodes: "Node"},
  },
  ListReservationsResponse: {
    zeros: {reservations: [], nextPageToken: ""},
    nested: {reservations: "Reservation"},
  },
  ListRolesResponse: {
    zeros: {roles: [], nextPageToken: ""},
    nested: {roles: "Role"},
  },
  ListTasksResponse: {
    zeros: {tasks: [], specs: [], nextPageToken: ""},
    nested: {tasks: "Task", specs: "JobSpec"},
  },
  ListUpdatesResponse: {
    zeros: {updates: [], nextPageToken: ""},
    nested: {updates: "Update"},
  },
  ListVersionsResponse: {
    zeros: {versions: []},
    nested: {versions: "Version"},
  },
  ListVolumesResponse: {
    zeros: {volumes: [], nextPageToken: ""},
    nested: {volumes: "Volume"},
  },
  LogRetention: {
    zeros: {},
    nested: {},
  },
  Mount: {
    zeros: {source: "", target: "", writable: false},
    nested: {},
  },
  NamedCommand: {
    zeros: {name: ""},
    nested: {command: "Command"},
  },
  Node: {
    zeros: {name: "", connected: false, maintenance: "", address: "", pool: "", attributes: {}, resources: "", capacity: {}, used: {}, revocable: {}, gpus: [], tasks: 0, notes: [], blockers: []},
    nested: {blockers: "DrainBlocker"},
  },
  NodeCount: {
    zeros: {reason: "", count: 0},
    nested: {},
  },
  NodeTimeline: {
    zeros: {node: "", capacity: 0, state: "", maintenance: "", stays: []},
    nested: {stays: "Stay"},
  },
  Notify: {
    zeros: {when: [], mail: ""},
    nested: {},
  },
  Outcome: {
    zeros: {kind: "", name: "", action: "", version: 0, update: "0", ended: ""},
    nested: {},
  },
  Output: {
    zeros: {stdout: "", stderr: "", stdin: "", truncate: false},
    nested: {},
  },
  PauseUpdateResponse: {
    zeros: {},
    nested: {},
  },
  PlanActionResponse: {
    zeros: {instances: []},
    nested: {plan: "PlanResponse", instances: "PlannedInstances"},
  },
  PlanResponse: {
    zeros: {changes: [], quotas: [], placements: [], victims: [], waiting: [], warnings: []},
    nested: {changes: "PlannedChange", quotas: "PlannedQuota", placements: "PlannedPlacement", victims: "PlannedVictim", waiting: "Explanation"},
  },
  PlannedChange: {
    zeros: {kind: "", name: "", action: "", fields: []},
    nested: {fields: "FieldChange"},
  },
  PlannedInstances: {
    zeros: {job: "", effect: "", instances: "", count: 0},
    nested: {},
  },
  PlannedPlacement: {
    zeros: {job: "", node: "", tasks: 0, afterEviction: false},
    nested: {},
  },
  PlannedQuota: {
    zeros: {role: "", quota: {}, before: {}, after: {}},
    nested: {},
  },
  PlannedVictim: {
    zeros: {job: "", instance: 0, task: "", node: "", message: ""},
    nested: {},
  },
  Queue: {
    zeros: {path: "", leaf: false, state: "", guarantee: {}, maximum: {}, used: {}, borrowed: {}, headroom: {}, demand: {}, jobs: 0, placedTasks: 0, pendingTasks: 0, runningJobs: 0},
    nested: {},
  },
  QuotaUse: {
    zeros: {prodShared: {}, prodDedicated: {}, nonProdShared: {}, nonProdDedicated: {}},
    nested: {},
  },
  ReleaseJobResponse: {
    zeros: {},
    nested: {},
  },
  Reservation: {
    zeros: {inForce: false, nodes: {}, missing: 0, used: {}},
    nested: {spec: "ReservationSpec"},
  },
  ReservationSpec: {
    zeros: {name: "", role: "", resources: {}, pool: "", constraints: [], nodes: []},
    nested: {constraints: "Constraint"},
  },
  ResourceHours: {
    zeros: {cpuHours: 0, memGibHours: 0, gpuHours: 0},
    nested: {},
  },
  RestartJobResponse: {
    zeros: {},
    nested: {},
  },
  RestoreVersionResponse: {
    zeros: {},
    nested: {outcome: "Outcome"},
  },
  ResumeUpdateResponse: {
    zeros: {},
    nested: {},
  },
  RevokeTokenResponse: {
    zeros: {},
    nested: {},
  },
  Role: {
    zeros: {role: "", members: [], account: "", quota: {}, limit: {}, running: {}},
    nested: {used: "QuotaUse", footprint: "Footprint", maxFootprint: "Footprint"},
  },
  RollBackUpdateResponse: {
    zeros: {},
    nested: {},
  },
  RunCronJobResponse: {
    zeros: {},
    nested: {},
  },
  ScaleJobResponse: {
    zeros: {},
    nested: {},
  },
  SecretUse: {
    zeros: {name: "", env: "", path: ""},
    nested: {},
  },
  SetMaintenanceResponse: {
    zeros: {nodes: [], warnings: []},
    nested: {},
  },
  Shortfall: {
    zeros: {resource: "", asked: 0, used: 0, allowed: 0},
    nested: {},
  },
  Stay: {
    zeros: {kind: "", name: "", amount: 0, tasks: 0},
    nested: {},
  },
  StopPolicy: {
    zeros: {signal: "", to: ""},
    nested: {},
  },
  StreamLogsResponse: {
    zeros: {task: "", stderr: false, data: "", end: "0"},
    nested: {},
  },
  Task: {
    zeros: {id: "", job: "", instance: 0, state: "", reason: "", message: "", node: "", version: 0, ports: {}, gpus: [], lingering: false, previous: "", failures: 0, restarts: 0, spec: 0, group: "", outgoing: false, misplaced: false, signal: 0},
    nested: {},
  },
  Topology: {
    zeros: {require: [], prefer: []},
    nested: {},
  },
  UnscheduleCronJobResponse: {
    zeros: {},
    nested: {},
  },
  Update: {
    zeros: {id: "0", job: "", state: "", active: false, message: "", user: "", fromVersion: 0, toVersion: 0, total: 0, done: 0, failed: 0, progress: [], failedTask: "", history: [], annotations: {}},
    nested: {progress: "UpdateProgress", policy: "UpdatePolicy", history: "UpdateChange"},
  },
  UpdateChange: {
    zeros: {state: "", user: "", message: ""},
    nested: {},
  },
  UpdatePass: {
    zeros: {failed: false},
    nested: {},
  },
  UpdatePolicy: {
    zeros: {strategy: "", batch: [], pauseAfterBatch: false, maxInstanceFailures: 0, maxFailedInstances: 0, instances: ""},
    nested: {},
  },
  UpdateProgress: {
    zeros: {instances: "", state: ""},
    nested: {},
  },
  UpdateStep: {
    zeros: {instance: 0, addition: false, removal: false, fromVersion: 0},
    nested: {forward: "UpdatePass", back: "UpdatePass"},
  },
  Usage: {
    zeros: {queue: "", role: "", user: "", preemptions: "0"},
    nested: {used: "ResourceHours", borrowed: "ResourceHours", preempted: "ResourceHours"},
  },
  UseSample: {
    zeros: {used: {}, demand: {}, guarantee: {}},
    nested: {},
  },
  Version: {
    zeros: {version: 0, user: "", instances: 0, current: false},
    nested: {},
  },
  Volume: {
    zeros: {name: "", node: "", size: 0, status: "", task: "", directory: "", annotations: {}},
    nested: {},
  },
  VolumeUse: {
    zeros: {name: "", size: 0, path: "", from: ""},
    nested: {},
  },
};
