package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	stintv1 "github.com/stint-scheduler/stint/api/stint/v1"
	"github.com/stint-scheduler/stint/internal/compat/slurm/syntax"
	"github.com/stint-scheduler/stint/internal/core/job"
)

const sacctmgrFlags = `associations/s help|usage/h immediate/i json noheader/n parsable/p parsable2/P quiet/Q readonly/r verbose/v yaml`

// association is a line of sacctmgr, which fills in what its entity has.
type association struct{ name, user, account, defaultAccount, path string }

func (c *command) sacctmgr(ctx context.Context, args []string) error {
	options, words, err := c.parse(sacctmgrFlags, "list user|account|association|qos|cluster [NAME...] [format=FIELD,...]", args)
	if err != nil {
		return err
	}
	if len(words) < 2 || keyword(words[0], "list show") == "" {
		return errors.New("only `list` is supported; change queues, roles and quota with `stint apply`")
	}
	entity := keyword(words[1], "users accounts associations qos clusters")
	if entity == "" {
		return fmt.Errorf("%.40q cannot be listed; use user, account, association, qos or cluster", words[1])
	}
	for _, word := range words[2:] {
		key, value, paired := strings.Cut(word, "=")
		switch {
		case strings.EqualFold(word, "where") || strings.EqualFold(word, "tree"):
		case !paired && len(word) > len("with") && keyword(word, "withassoc") != "":
			options = append(options, syntax.Option{Name: "associations"})
		case !paired || keyword(key, "names") != "":
			options = append(options, syntax.Option{Name: strings.TrimSuffix(entity, "s"), Value: cmp.Or(value, key)})
		case keyword(key, "format users accounts clusters") == "":
			return fmt.Errorf("%.40q is not supported; filter by user or account", key)
		default:
			options = append(options, syntax.Option{Name: strings.TrimSuffix(keyword(key, "format users accounts clusters"), "s"), Value: value})
		}
	}
	defaults := map[string]string{"users": "User,DefaultAccount,Admin", "accounts": "Account,Descr,Org", "qos": "Name,Priority", "clusters": "Cluster"}
	if entity == "associations" || options.Has("associations") {
		defaults[entity] += ",Cluster,Account,User,Partition,Share,QOS"
	}
	format, err := syntax.ParseFieldList(cmp.Or(strings.Join(options.List("format"), ","), defaults[entity]))
	if err != nil {
		return err
	}
	columns, err := columnsOf(associationFields(), format)
	if err != nil {
		return err
	}
	rows, err := c.associations(ctx, entity, options)
	if err == nil {
		printRecords(c, options, columns, rows)
	}
	return err
}

func (c *command) associations(ctx context.Context, entity string, options syntax.Options) (rows []association, err error) {
	switch entity {
	case "clusters":
		return []association{{name: clusterName}}, nil
	case "qos":
		return []association{{name: qosOf(string(job.Preemptible))}, {name: string(job.Production)}, {name: string(job.Revocable)}}, nil
	}
	if err := c.connect(); err != nil {
		return nil, err
	}
	rights, err := c.api.ListQueueRights(ctx, &stintv1.ListQueueRightsRequest{})
	if err != nil {
		return nil, err
	}
	// The cluster knows users only by their tokens, so the caller is the one that can be listed.
	users, err := c.users(ctx, options)
	if err != nil || len(users) > 0 && !slices.Contains(users, rights.GetUser()) {
		return nil, err
	}
	all, accounts := rights.GetRights(), options.List("account")
	for i, q := range all {
		isLeaf := i+1 == len(all) || !strings.HasPrefix(all[i+1].GetPath(), q.GetPath()+".")
		name := accountOf(q.GetPath())
		if isLeaf && (q.GetSubmit() || entity == "accounts") && (len(accounts) == 0 || slices.Contains(accounts, name)) {
			rows = append(rows, association{name: name, user: append(users, rights.GetUser())[0], account: name, path: q.GetPath()})
		}
	}
	byDefault := max(slices.IndexFunc(rows, func(a association) bool { return a.path == "root.default" }), 0)
	for i := range rows {
		rows[i].defaultAccount = rows[byDefault].account
	}
	if entity == "users" && !options.Has("associations") && len(rows) > 0 {
		return []association{{name: rows[0].user, user: rows[0].user, defaultAccount: rows[0].defaultAccount}}, nil
	}
	return rows, nil
}

func associationFields() []field[association] {
	type f = field[association]
	fields := []f{
		{names: "user", header: "User", width: 10, value: func(a association) string { return a.user }},
		{names: "account acct", header: "Account", width: 10, value: func(a association) string { return a.account }},
		{names: "defaultaccount", header: "Def Acct", width: 10, value: func(a association) string { return a.defaultAccount }},
		{names: "name", header: "Name", width: 10, value: func(a association) string { return a.name }},
		{names: "description", header: "Descr", width: 20, value: func(a association) string { return a.path }},
		{names: "organization", header: "Org", width: 20, value: func(a association) string { return a.account }},
		{names: "adminlevel", header: "Admin", width: 9, value: fixed[association]("None")},
		{names: "cluster", header: "Cluster", width: 10, value: fixed[association](clusterName)},
		{names: "share fairshare", header: "Share", width: 9, value: fixed[association]("1")},
		{names: "qos", header: "QOS", width: 20, value: fixed[association]("normal")},
		{names: "defaultqos", header: "Def QOS", width: 9, value: fixed[association]("normal")},
	}
	for header := range strings.FieldsSeq("Partition Priority MaxJobs MaxNodes MaxCPUs MaxSubmit MaxWall MaxTRES MaxTRESPerUser GrpJobs GrpTRES") {
		fields = append(fields, f{names: strings.ToLower(header), header: header, width: 10, value: fixed[association]("")})
	}
	return fields
}
