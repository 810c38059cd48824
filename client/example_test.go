package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/client"
)

// Submit a batch job, copy its output, and wait for its end.
func Example() {
	config, err := client.LoadConfig()
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.New(config)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()

	spec := &stintv1.JobSpec{Job: "ann/dev/hello", Kind: "batch", Command: &stintv1.Command{Shell: "echo hello"}}
	documents := []*stintv1.Document{{Kind: &stintv1.Document_Job{Job: spec}}}
	if _, err := c.Apply(ctx, &stintv1.ApplyRequest{Documents: documents}); err != nil {
		log.Fatal(err)
	}
	for output, err := range c.Logs(ctx, &stintv1.StreamLogsRequest{Job: spec.Job, Follow: true}) {
		if err != nil {
			log.Fatal(err)
		}
		os.Stdout.Write(output.Data)
	}
	for job, err := range c.FollowJob(ctx, spec.Job) {
		if err != nil {
			log.Fatal(err)
		}
		if job.Ended != nil {
			fmt.Println(job.State)
			break
		}
	}
}
