// Generated from the protos by `go test ./internal/web -run Schema -update`. Do not edit.

/** @type {Record<keyof import('./types.js').Calls, [service: string, response: string]>} */
export const routes = {
  AbortUpdate: ["UpdateService", "AbortUpdateResponse"],
  CreateSignInCode: ["TokenService", "CreateSignInCodeResponse"],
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
  GetUpdate: ["UpdateService", "GetUpdateResponse"],
  GetUsage: ["UsageService", "GetUsageResponse"],
  GetVersion: ["UpdateService", "GetVersionResponse"],
  KillJob: ["JobService", "KillJobResponse"],
  ListCronJobs: ["CronService", "ListCronJobsResponse"],
  ListHolds: ["NodeService", "ListHoldsResponse"],
  ListJobs: ["JobService", "ListJobsResponse"],
  ListNodes: ["NodeService", "ListNodesResponse"],
  ListRoles: ["RoleService", "ListRolesResponse"],
  ListTasks: ["TaskService", "ListTasksResponse"],
  ListUpdates: ["UpdateService", "ListUpdatesResponse"],
  ListVersions: ["UpdateService", "ListVersionsResponse"],
  PauseUpdate: ["UpdateService", "PauseUpdateResponse"],
  RestartJob: ["JobService", "RestartJobResponse"],
  RestoreVersion: ["UpdateService", "RestoreVersionResponse"],
  ResumeUpdate: ["UpdateService", "ResumeUpdateResponse"],
  RevokeToken: ["TokenService", "RevokeTokenResponse"],
  RollBackUpdate: ["UpdateService", "RollBackUpdateResponse"],
  RunCronJob: ["CronService", "RunCronJobResponse"],
  ScaleJob: ["JobService", "ScaleJobResponse"],
  SetMaintenance: ["NodeService", "SetMaintenanceResponse"],
  StreamLogs: ["TaskService", "StreamLogsResponse"],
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
  Download: {
    zeros: {url: "", path: "", sha256: "", executable: false},
    nested: {},
  },
  DrainBlocker: {
    zeros: {job: "", message: ""},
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
    zeros: {redacted: false},
    nested: {job: "Job", spec: "JobSpec"},
  },
  GetNodeMapResponse: {
    zeros: {names: [], states: [], capacity: [], used: []},
    nested: {},
  },
  GetNodeResponse: {
    zeros: {},
    nested: {node: "Node"},
  },
  GetQueueTreeResponse: {
    zeros: {queues: [], pools: []},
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
    zeros: {leader: "", servers: [], version: "", nodes: 0, connectedNodes: 0, jobs: 0, tasks: {}, capacity: {}, used: {}, demand: {}, jobsByState: {}, connectedByMaintenance: {}, silentByMaintenance: {}, warning: "", clockWarning: ""},
    nested: {},
  },
  GetTaskResponse: {
    zeros: {},
    nested: {task: "Task"},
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
  Group: {
    zeros: {name: "", resources: {}, env: {}, ports: [], image: "", constraints: []},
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
  Identity: {
    zeros: {user: "", groups: [], admin: false},
    nested: {},
  },
  InlineFile: {
    zeros: {path: "", content: "", executable: false},
    nested: {},
  },
  InstanceSpan: {
    zeros: {first: 0, count: 0, state: "", version: 0},
    nested: {},
  },
  Job: {
    zeros: {job: "", kind: "", state: "", queue: "", tier: "", priority: 0, user: "", version: 0, instances: 0, tasks: {}, succeeded: 0, failed: 0, resources: {}, update: "0", message: "", number: "0", endedTasks: {}, groups: []},
    nested: {spec: "JobSpec", groups: "JobGroup"},
  },
  JobGroup: {
    zeros: {name: "", instances: "", resources: {}},
    nested: {},
  },
  JobSpec: {
    zeros: {job: "", kind: "", queue: "", pool: "", tier: "", resources: {}, ports: [], env: {}, constraints: [], atMostOnce: false, image: "", imageSecret: "", mounts: [], files: [], downloads: [], secrets: [], cpuCap: false, maxProcesses: 0, annotations: {}, gang: false, after: [], schedule: "", timeZone: "", onOverlap: "", groups: []},
    nested: {command: "Command", health: "Health", constraints: "Constraint", logs: "LogRetention", mounts: "Mount", files: "InlineFile", downloads: "Download", secrets: "SecretUse", update: "UpdatePolicy", availability: "Availability", groups: "Group"},
  },
  KillJobResponse: {
    zeros: {},
    nested: {},
  },
  ListCronJobsResponse: {
    zeros: {cronJobs: [], nextPageToken: ""},
    nested: {cronJobs: "CronJob"},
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
  LogRetention: {
    zeros: {},
    nested: {},
  },
  Mount: {
    zeros: {source: "", target: "", writable: false},
    nested: {},
  },
  Node: {
    zeros: {name: "", connected: false, maintenance: "", address: "", pool: "", attributes: {}, resources: "", capacity: {}, used: {}, revocable: {}, gpus: [], tasks: 0, notes: [], blockers: []},
    nested: {blockers: "DrainBlocker"},
  },
  NodeCount: {
    zeros: {reason: "", count: 0},
    nested: {},
  },
  Outcome: {
    zeros: {kind: "", name: "", action: "", version: 0, update: "0", ended: ""},
    nested: {},
  },
  PauseUpdateResponse: {
    zeros: {},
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
    zeros: {nodes: []},
    nested: {},
  },
  Shortfall: {
    zeros: {resource: "", asked: 0, used: 0, allowed: 0},
    nested: {},
  },
  StreamLogsResponse: {
    zeros: {task: "", stderr: false, data: "", end: "0"},
    nested: {},
  },
  Task: {
    zeros: {id: "", job: "", instance: 0, state: "", reason: "", message: "", node: "", version: 0, ports: {}, gpus: [], lingering: false, previous: "", failures: 0, spec: 0, group: "", outgoing: false, misplaced: false},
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
};
