package server

import (
	"context"

	"connectrpc.com/connect/v2"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
)

type unplanned struct{}

func (unplanned) Plan(context.Context, *stintv1.PlanRequest) (*stintv1.PlanResponse, error) {
	return nil, connect.NewError(connect.CodeUnimplemented, "this server cannot plan")
}

func (unplanned) ExplainJob(context.Context, *stintv1.ExplainJobRequest) (*stintv1.ExplainJobResponse, error) {
	return nil, connect.NewError(connect.CodeUnimplemented, "this server cannot explain")
}
