package mesos

// A task's updates go out one at a time, each until it is acknowledged, and the
// next only once that acknowledgement is in the task's record. So any later
// session repeats at most the last, and never goes back.
//
// Most updates need no writing before they are sent, since they follow from the
// job: one that has run, or has ended, stays so. Those that could cease to be true,
// such as that a task is unhealthy, are put in the record first. An executor's own
// updates are entries, which an acknowledgement deletes.

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/mesos/inside"
	"github.com/stint-scheduler/stint/internal/compat/mesos/schema"
)

// An update is repeated after firstRepeat, and then at twice the time, up to lastRepeat.
const (
	firstRepeat = 10 * time.Second
	lastRepeat  = 10 * time.Minute
)

// record is the value of a job's entry. Its field numbers are stored.
type record struct {
	TaskID     schema.ID `m:"1"`
	ExecutorID schema.ID `m:"2"`
	Node       string    `m:"3"`
	// Nonce makes the ids of its updates. That of an executor is the secret that its tasks know it by.
	Nonce string `m:"4"`
	// Resources is from encodeBag, and Ports says whether any are among them.
	Resources []byte `m:"5"`
	Ports     bool   `m:"6"`
	// Host is the entry of its executor, if the framework brought one.
	Host string `m:"7"`
	// Group is the same for the tasks of one task group.
	Group string `m:"8"`
	// Checked is set if it has a health check, and Prepares if it may be STARTING before its command is.
	Checked  bool `m:"9"`
	Prepares bool `m:"10"`
	// IsExecutor is set for an executor, and Digest is then that of its ExecutorInfo.
	IsExecutor bool   `m:"11"`
	Digest     []byte `m:"12"`
	// Told and Healthy are what the last of so many Acknowledged updates said.
	Told         schema.TaskState `m:"13"`
	Healthy      *bool            `m:"14"`
	Acknowledged uint64           `m:"15"`
	// Next is an update that was written before it was sent.
	Next *schema.TaskStatus `m:"16"`
	// Check is set if it has a check, to what the last acknowledged update said of that.
	Check *schema.CheckStatus `m:"17"`
}

// task is a job of the framework's: a task, or an executor.
type task struct {
	entry string
	record
	job *stintv1.DriverJob
	// launching is set until its launch has committed, and unsaved until its record has.
	launching, unsaved bool
	// killed is set once the session has asked for that, and stranded if the reason was that it had no room.
	killed, stranded bool
	// relayed is its executor's updates, oldest first.
	relayed []relayed
	// sent awaits its acknowledgement, and is sent again at repeatAt.
	sent     *schema.TaskStatus
	repeatAt time.Time
	pause    time.Duration
	// asked is set while the answer to a RECONCILE waits for the reader.
	asked bool
	// result is the newest of its check.
	result *schema.CheckStatus
	// executorEnd says why its executor has gone, if this session saw that.
	executorEnd string
}

type relayed struct {
	entry  string
	status schema.TaskStatus
}

func (t *task) ended() bool { return t.job.GetOutcome() != "" }

// finishing reports whether its executor has said that it is over, so that its job is about to be.
func (t *task) finishing() bool {
	return len(t.relayed) > 0 && t.relayed[len(t.relayed)-1].status.State.Terminal()
}

func (t *task) held() bag { return decodeBag(t.Resources) }

// tracking is a session's tasks.
type tracking struct {
	tasks   map[string]*task
	byID    map[schema.ID]*task
	tasksOn map[string]map[*task]struct{}
	// due may have an update to send, and awaited have sent one.
	due, awaited map[*task]struct{}
	// lostNodes have been reported, and have had no task start since.
	lostNodes map[string]bool
	// messages has the executor of each entry that waits for one to take it.
	messages map[string]string
	// forceAt has when a task that is being killed is to get SIGKILL.
	forceAt map[*task]time.Time
}

func newTracking() tracking {
	return tracking{
		tasks: map[string]*task{}, byID: map[schema.ID]*task{}, tasksOn: map[string]map[*task]struct{}{}, due: map[*task]struct{}{}, awaited: map[*task]struct{}{},
		lostNodes: map[string]bool{}, messages: map[string]string{}, forceAt: map[*task]time.Time{},
	}
}

func (s *session) track(t *task) {
	if s.tasksOn[t.Node] == nil {
		s.tasksOn[t.Node] = map[*task]struct{}{}
	}
	s.tasks[t.entry], s.tasksOn[t.Node][t] = t, struct{}{}
	if delete(s.lostNodes, t.Node); !t.IsExecutor {
		s.byID[t.TaskID] = t
	}
}

func (s *session) untrack(t *task) {
	delete(s.tasks, t.entry)
	delete(s.due, t)
	delete(s.awaited, t)
	delete(s.forceAt, t)
	if delete(s.tasksOn[t.Node], t); len(s.tasksOn[t.Node]) == 0 {
		delete(s.tasksOn, t.Node)
	}
	if !t.IsExecutor {
		delete(s.byID, t.TaskID)
	}
}

// forget deletes all that is kept of a task.
func (s *session) forget(t *task) {
	s.untrack(t)
	s.removeEntry(t.entry)
	for _, update := range t.relayed {
		s.removeEntry(update.entry)
	}
	if t.Check != nil {
		s.removeEntry(inside.EntryName(t.entry, inside.CheckResult, 0))
	}
	if !t.IsExecutor {
		return
	}
	for message, executor := range s.messages {
		if executor == t.entry {
			s.removeEntry(message)
			delete(s.messages, message)
		}
	}
}

// follow takes in how a task's job stands.
func (s *session) follow(t *task, j *stintv1.DriverJob) {
	if t.ended() {
		return
	}
	t.job, s.due[t] = j, struct{}{}
	s.noteMaintenance(t.Node, j)
	if t.stranded = t.stranded || j.GetStranded(); t.stranded || t.Host != "" && s.tasks[t.Host] == nil && !t.finishing() {
		s.kill(t)
	}
	if !t.ended() {
		return
	}
	for _, r := range s.roles {
		if r.stale[t.Node] = struct{}{}; len(r.volumes.idle) > 0 || slices.ContainsFunc(t.held(), lot.isVolume) {
			r.volumes.read = time.Time{}
		}
	}
	if j.GetTask().GetReason() == "node-lost" && !s.lostNodes[t.Node] {
		s.lostNodes[t.Node] = true
		s.send(&schema.Event{Type: "FAILURE", Failure: &schema.Failure{AgentID: schema.ID(t.Node)}})
	}
}

// sendUpdates stops while the reader is behind, since a stream that overflows is closed.
func (s *session) sendUpdates() {
	for t := range s.due {
		if s.out.Unread() >= behind {
			return
		}
		delete(s.due, t)
		switch {
		case t.IsExecutor:
			if t.ended() {
				s.buryExecutor(t)
			}
		case t.sent == nil && !t.unsaved && t.job != nil:
			if t.sent = s.nextUpdate(t); t.sent != nil {
				t.pause, t.repeatAt, s.awaited[t] = firstRepeat, time.Now().Add(firstRepeat), struct{}{}
				s.sendStatus(*t.sent)
			}
		}
		if t.asked {
			s.answerFor(t)
		}
	}
}

// nextUpdate returns nil if there is none, or if it must be written first.
func (s *session) nextUpdate(t *task) *schema.TaskStatus {
	if t.Next != nil {
		return t.Next
	}
	if len(t.relayed) > 0 {
		// A task's room is free by the time that its framework hears of its end.
		if status := t.relayed[0].status; !status.State.Terminal() || t.ended() {
			return s.completed(t, status)
		}
		return nil
	}
	status, lasting := s.derive(t)
	if status == nil {
		return nil
	}
	sum := sha256.Sum256(fmt.Append(nil, t.Nonce, t.Acknowledged, status.State))
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80 // the marks of a random UUID
	if status.UUID = sum[:16]; lasting {
		return status
	}
	t.Next = status
	s.save(t)
	return nil
}

func (s *session) sendStatus(status schema.TaskStatus) {
	s.send(&schema.Event{Type: "UPDATE", Update: &schema.Update{Status: status}})
}

func (s *session) repeatUpdates(now time.Time) {
	for t := range s.awaited {
		if now.After(t.repeatAt) && s.out.Unread() < behind {
			t.pause = min(2*t.pause, lastRepeat)
			t.repeatAt = now.Add(t.pause)
			s.sendStatus(*t.sent)
		}
	}
}

func (s *session) acknowledge(call *schema.Acknowledge) {
	t := s.byID[call.TaskID]
	if t == nil || t.sent == nil || !bytes.Equal(t.sent.UUID, call.UUID) {
		return
	}
	if t.sent.State.Terminal() {
		s.forget(t)
		return
	}
	if len(t.relayed) > 0 && bytes.Equal(t.relayed[0].status.UUID, call.UUID) {
		s.removeEntry(t.relayed[0].entry)
		t.relayed = t.relayed[1:]
	}
	if t.Told = t.sent.State; t.Told != schema.Unreachable {
		t.Healthy = t.sent.Healthy
	}
	if t.Check != nil {
		t.Check = t.sent.CheckStatus
	}
	t.Acknowledged, t.Next, t.sent = t.Acknowledged+1, nil, nil
	delete(s.awaited, t)
	s.save(t)
}

// reconcile answers with what the updates have got to, so that it never runs ahead of them.
func (s *session) reconcile(call *schema.Reconcile) {
	asked := call.Tasks
	if len(asked) == 0 {
		for id := range s.byID {
			asked = append(asked, schema.Kill{TaskID: id})
		}
	}
	s.sendUpdates()
	for _, which := range asked {
		switch t := s.byID[which.TaskID]; {
		case t == nil:
			s.sendAnswer(schema.TaskStatus{TaskID: which.TaskID, AgentID: which.AgentID, State: s.aware(schema.Unknown), Message: "Reconciliation: Task is unknown"})
		case s.out.Unread() < behind:
			s.answerFor(t)
		default:
			t.asked, s.due[t] = true, struct{}{}
		}
	}
}

func (s *session) answerFor(t *task) {
	status := schema.TaskStatus{State: cmp.Or(t.Told, schema.Staging), Healthy: t.Healthy, Message: "Reconciliation: Latest task state"}
	if t.asked = false; t.sent != nil {
		status.State, status.Healthy, status.CheckStatus = t.sent.State, t.sent.Healthy, t.sent.CheckStatus
	}
	s.sendAnswer(*s.completed(t, status))
}

func (s *session) sendAnswer(status schema.TaskStatus) {
	status.Source, status.Reason, status.Timestamp = "SOURCE_MASTER", "REASON_RECONCILIATION", timestampNow()
	s.sendStatus(status)
}

// executor returns one that the framework brought and that has not ended, or nil.
func (s *session) executor(node, id schema.ID) *task {
	for t := range s.tasksOn[string(node)] {
		if t.IsExecutor && t.ExecutorID == id && !t.ended() && !t.killed {
			return t
		}
	}
	return nil
}

// hearExecutor takes in an update or a message.
func (s *session) hearExecutor(entry *stintv1.DriverEntry) {
	var said inside.Said
	if schema.Protobuf.Decode(entry.GetValue(), &said) == nil && said.Message != nil {
		s.send(&schema.Event{Type: "MESSAGE", Message: said.Message})
	}
	if said.Status != nil {
		role, _, executor := inside.SplitEntry(entry.GetName())
		if t := s.byID[said.Status.TaskID]; t != nil && t.Host == role+"/"+executor {
			// Entries come in order of name, and again with each new watch.
			if len(t.relayed) == 0 || t.relayed[len(t.relayed)-1].entry < entry.GetName() {
				t.relayed, s.due[t] = append(t.relayed, relayed{entry.GetName(), *said.Status}), struct{}{}
			}
			return
		}
	}
	s.removeEntry(entry.GetName())
}

func (s *session) tellExecutor(message *schema.Message) {
	if t := s.executor(message.AgentID, message.ExecutorID); t != nil {
		s.nextID("")
		name := inside.EntryName(t.entry, inside.ToExecutor, s.serial)
		s.putEntry(name, message.Data)
		s.messages[name] = t.entry
	}
}

func (s *session) buryExecutor(t *task) {
	// Mesos gives the status as wait does. Without an exit code, it was as good as killed.
	status := int32(9)
	if task := t.job.GetTask(); task != nil && task.ExitCode != nil {
		status = task.GetExitCode() << 8
	}
	s.send(&schema.Event{Type: "FAILURE", Failure: &schema.Failure{AgentID: schema.ID(t.Node), ExecutorID: t.ExecutorID, Status: &status}})
	s.forget(t)
	s.strand(t, describeEnd(t.job))
}

// strand ends the tasks of an executor that has gone, which would otherwise wait for it.
func (s *session) strand(executor *task, why string) {
	for t := range s.tasksOn[executor.Node] {
		if t.Host == executor.entry {
			if t.executorEnd = why; !t.launching && !t.finishing() {
				s.kill(t)
			}
		}
	}
}
