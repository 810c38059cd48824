package apiserver

import (
	"path"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	api "github.com/stint-scheduler/stint/api/stint/v1/stintv1connect"
	"github.com/stint-scheduler/stint/internal/core/access"
	"github.com/stint-scheduler/stint/internal/core/refusal"
	"github.com/stint-scheduler/stint/internal/core/state"
	"github.com/stint-scheduler/stint/internal/server/auth"
)

// rule says whether an authenticated caller may make a request. For a stream it
// sees the first request, and sees it again as the cluster changes.
type rule func(view *state.State, caller access.Caller, request any) error

// rules holds the rule of every route, or of a whole service. The engine checks
// the right to a change once more, on the state that the change applies to.
var rules = map[string]rule{
	api.ActionServicePlanActionProcedure: documentOwners,

	api.AuditServiceListAuditRecordsProcedure: admins,

	api.CronServiceListCronJobsProcedure:      anyUser,
	api.CronServiceRunCronJobProcedure:        jobOwners,
	api.CronServiceUnscheduleCronJobProcedure: jobOwners,

	api.DiscoveryServiceListEndpointsProcedure:  anyUser,
	api.DiscoveryServiceWatchEndpointsProcedure: anyUser,

	api.DocumentServiceApplyProcedure: documentOwners,
	api.DocumentServicePlanProcedure:  documentOwners,

	api.EventServiceStreamEventsProcedure:  anyUser,
	api.EventServiceStreamNoticesProcedure: anyUser,

	api.DriverServiceFindRoomProcedure:     roleMembers,
	api.DriverServicePutDriverProcedure:    driverRoleMembers,
	api.DriverServiceListDriversProcedure:  anyUser,
	api.DriverServiceWatchDriverProcedure:  driverWatchers,
	api.DriverServiceChangeDriverProcedure: entryOwners,
	api.DriverServiceEndDriverProcedure:    driverOwner,

	api.InspectServiceMeasureUseProcedure: anyUser,
	api.InspectServiceExecProcedure:       taskRoleMembers,
	api.InspectServiceAttachStepProcedure: taskRoleMembers,
	api.InspectServiceCopyFilesProcedure:  taskRoleMembers,
	api.InspectServiceListStraysProcedure: admins,
	api.InspectServiceStopStraysProcedure: admins,

	api.JobServiceListJobsProcedure:        anyUser,
	api.JobServiceSummarizeJobsProcedure:   anyUser,
	api.JobServiceGetJobProcedure:          anyUser,
	api.JobServiceWatchJobProcedure:        anyUser,
	api.JobServiceGetInstanceGridProcedure: anyUser,
	api.JobServiceExplainJobProcedure:      anyUser,
	api.JobServiceKillJobProcedure:         jobOwners,
	api.JobServiceRestartJobProcedure:      jobOwners,
	api.JobServiceScaleJobProcedure:        jobOwners,
	api.JobServiceEditJobProcedure:         jobOwners,
	api.JobServiceHoldJobProcedure:         jobOwners,
	api.JobServiceReleaseJobProcedure:      jobOwners,
	api.JobServiceSignalJobProcedure:       jobOwners,
	api.JobServiceCreateJobProcedure:       documentOwners,
	api.JobServiceAddInstancesProcedure:    jobOwners,

	api.NodeServiceListNodesProcedure:      anyUser,
	api.NodeServiceGetNodeProcedure:        anyUser,
	api.NodeServiceGetNodeMapProcedure:     anyUser,
	api.NodeServiceListHoldsProcedure:      anyUser,
	api.NodeServiceGetTimelineProcedure:    anyUser,
	api.NodeServiceSetMaintenanceProcedure: admins,
	api.NodeServiceRemoveNodeProcedure:     admins,

	api.QueueServiceGetQueueTreeProcedure:    anyUser,
	api.QueueServiceGetQueueConfigProcedure:  anyUser,
	api.QueueServiceListQueueRightsProcedure: thatUser,

	api.ReservationServiceListReservationsProcedure:  anyUser,
	api.ReservationServiceDeleteReservationProcedure: admins,

	api.RoleServiceGetRoleProcedure:   anyUser,
	api.RoleServiceListRolesProcedure: anyUser,

	api.SecretServiceSetSecretProcedure:    roleMembers,
	api.SecretServiceListSecretsProcedure:  roleMembers,
	api.SecretServiceDeleteSecretProcedure: roleMembers,

	api.StatusServiceGetStatusProcedure: anyUser,

	api.TaskServiceListTasksProcedure:   anyUser,
	api.TaskServiceGetTaskProcedure:     anyUser,
	api.TaskServiceWatchTasksProcedure:  anyUser,
	api.TaskServiceStreamLogsProcedure:  taskOwners,
	api.TaskServiceForgetTasksProcedure: admins,

	api.TokenServiceCreateTokenProcedure:      admins,
	api.TokenServiceListTokensProcedure:       anyUser,
	api.TokenServiceRevokeTokenProcedure:      tokenOwner,
	api.TokenServiceCreateSignInCodeProcedure: anyUser,
	api.TokenServiceGetIdentityProcedure:      anyUser,

	api.UpdateServiceListUpdatesProcedure:    anyUser,
	api.UpdateServiceGetUpdateProcedure:      anyUser,
	api.UpdateServiceWatchUpdateProcedure:    anyUser,
	api.UpdateServiceStartUpdateProcedure:    documentOwners,
	api.UpdateServicePauseUpdateProcedure:    jobOwners,
	api.UpdateServiceResumeUpdateProcedure:   jobOwners,
	api.UpdateServiceAbortUpdateProcedure:    jobOwners,
	api.UpdateServiceRollBackUpdateProcedure: jobOwners,
	api.UpdateServicePulseUpdateProcedure:    jobOwners,
	api.UpdateServiceListVersionsProcedure:   anyUser,
	api.UpdateServiceGetVersionProcedure:     anyUser,
	api.UpdateServiceRestoreVersionProcedure: jobOwners,

	api.UsageServiceGetUsageProcedure:     anyUser,
	api.UsageServiceGetRecentUseProcedure: anyUser,

	api.VolumeServiceListVolumesProcedure:   anyUser,
	api.VolumeServiceCreateVolumeProcedure:  roleMembers,
	api.VolumeServiceDeleteVolumesProcedure: volumeOwners,
	api.VolumeServiceMoveVolumesProcedure:   admins,

	"/stint.v1.ClusterService": admins,
	"/stint.v1.WebhookService": admins,

	TargetsRoute:  anyUser,
	MetricsRoute:  anyUser,
	ProfilesRoute: admins,

	"/grpc.reflection.v1.ServerReflection":      anyUser,
	"/grpc.reflection.v1alpha.ServerReflection": anyUser,
}

func ruleOf(procedure string) rule {
	if own := rules[procedure]; own != nil {
		return own
	}
	return rules[path.Dir(procedure)]
}

func isReflection(procedure string) bool { return strings.HasPrefix(procedure, "/grpc.reflection.") }

func anyUser(*state.State, access.Caller, any) error { return nil }

func admins(_ *state.State, caller access.Caller, _ any) error {
	return caller.RequireAdmin("make this call")
}

// jobOwners are the members of the job's role and the administrators of its queue.
func jobOwners(view *state.State, caller access.Caller, request any) error {
	j, err := findJob(view, request.(interface{ GetJob() string }).GetJob())
	if err != nil {
		return err
	}
	return caller.RequireJob(view, j)
}

// taskOwners are the jobOwners of the task that a request selects.
func taskOwners(view *state.State, caller access.Caller, request any) error {
	task, err := selectTask(view, request.(taskSelector))
	if err != nil {
		return err
	}
	return caller.RequireJob(view, view.Job(task.Job))
}

// documentOwners leaves the whole check to the engine, which alone knows the
// queue that a job maps to under a tree from the same request.
func documentOwners(*state.State, access.Caller, any) error { return nil }

func thatUser(_ *state.State, caller access.Caller, request any) error {
	if asked := request.(*stintv1.ListQueueRightsRequest); !asksAboutSelf(caller, asked) {
		return caller.RequireAdmin("ask about the rights of others")
	}
	return nil
}

// tokenOwner does not tell others whether a token exists.
func tokenOwner(view *state.State, caller access.Caller, request any) error {
	if token, _ := auth.Get(view, request.(*stintv1.RevokeTokenRequest).GetId()); !caller.Admin && token.User != caller.User {
		return refusal.New(refusal.Denied, "user %s has no such token; `stint token list` shows those that they may revoke", caller.User)
	}
	return nil
}
