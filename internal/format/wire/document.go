package wire

import (
	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/core/document"
	"github.com/stint-scheduler/stint/internal/core/refusal"
)

// FromDocuments states documents for Apply or Plan.
func FromDocuments(documents []document.Document) []*stintv1.Document {
	return each(documents, fromDocument)
}

func fromDocument(d document.Document) *stintv1.Document {
	message := new(stintv1.Document)
	switch {
	case d.Job != nil:
		message.Kind = &stintv1.Document_Job{Job: FromJobSpec(d.Job)}
	case d.Queues != nil:
		message.Kind = &stintv1.Document_Queues{Queues: FromQueues(d.Queues)}
	case d.Quota != nil:
		message.Kind = &stintv1.Document_Quota{Quota: &stintv1.QuotaSpec{
			Role:  d.Quota.Role,
			Quota: FromAmounts(d.Quota.Quota), KeepQuota: d.Quota.KeepQuota,
			Limit: FromAmounts(d.Quota.Limit), KeepLimit: d.Quota.KeepLimit,
		}}
	case d.Reservation != nil:
		message.Kind = &stintv1.Document_Reservation{Reservation: FromReservation(d.Reservation)}
	case d.Role != nil:
		message.Kind = &stintv1.Document_Role{Role: &stintv1.RoleSpec{
			Role: d.Role.Name, Members: d.Role.Members, Account: d.Role.Account,
			MaxTasks: int64(d.Role.MaxTasks), MaxJobs: int64(d.Role.MaxJobs), MaxStorageBytes: d.Role.MaxStorage,
		}}
	}
	return message
}

// ToDocuments reads the documents of a request. A refusal names its document.
func ToDocuments(messages []*stintv1.Document) ([]document.Document, error) {
	if len(messages) == 0 || len(messages) > document.MaxPerRequest {
		return nil, refusal.New(refusal.Invalid, "the request has %d documents; send from 1 to %d at once", len(messages), document.MaxPerRequest)
	}
	documents := make([]document.Document, len(messages))
	for i, message := range messages {
		var err error
		if documents[i], err = toDocument(message); err != nil {
			return nil, refusal.InDocument(err, i)
		}
	}
	return documents, nil
}

func toDocument(message *stintv1.Document) (d document.Document, err error) {
	switch kind := message.GetKind().(type) {
	case *stintv1.Document_Job:
		d.Job, err = ToJobSpec(kind.Job)
	case *stintv1.Document_Queues:
		d.Queues, err = ToQueues(kind.Queues)
	case *stintv1.Document_Quota:
		d.Quota, err = toQuota(kind.Quota)
	case *stintv1.Document_Reservation:
		d.Reservation, err = toReservation(kind.Reservation)
	case *stintv1.Document_Role:
		d.Role = &document.Role{
			Name: kind.Role.GetRole(), Members: kind.Role.GetMembers(), Account: kind.Role.GetAccount(),
			MaxTasks: int(kind.Role.GetMaxTasks()), MaxJobs: int(kind.Role.GetMaxJobs()), MaxStorage: kind.Role.GetMaxStorageBytes(),
		}
	default:
		err = refusal.Field("kind", "the document is empty; give it one of job, queues, quota, role and reservation")
	}
	return d, err
}

func toQuota(message *stintv1.QuotaSpec) (*document.Quota, error) {
	quota, err := ToAmounts("quota", message.GetQuota())
	if err != nil {
		return nil, err
	}
	limit, err := ToAmounts("limit", message.GetLimit())
	if err != nil {
		return nil, err
	}
	return &document.Quota{Role: message.GetRole(), Quota: quota, Limit: limit, KeepQuota: message.GetKeepQuota(), KeepLimit: message.GetKeepLimit()}, nil
}
