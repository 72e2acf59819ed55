//! The packs for Gmail, Drive, Calendar, Slack and Jira.

use base64::{Engine, prelude::BASE64_URL_SAFE};
use esclusa_gate::Policy;

use crate::support::{FORM, JSON, check};

fn office(headers: &str, cases: &str) {
    let policy = Policy::parse(
        "[service.mail]\npack = 'gmail'\n[service.drive]\npack = 'google-drive'
        [service.cal]\npack = 'google-calendar'\n[service.slack]\npack = 'slack'
        [service.jira]\npack = 'jira'\nhosts = ['j.test']",
    );
    let places = [
        (" M/", " gmail.googleapis.com/gmail/v1/users/me/"),
        (":M/", ":gmail/v1/users/me/"),
        (" G/", " www.googleapis.com/"),
        (" C/", " www.googleapis.com/calendar/v3/calendars/"),
        (":C/", ":calendar/v3/calendars/"),
        (" S/", " slack.com/api/"),
        (" J/", " j.test/rest/api/3/"),
    ];
    let cases =
        places.iter().fold(cases.to_owned(), |text, (short, long)| text.replace(short, long));
    check(&policy.unwrap(), headers, &cases);
}

#[test]
fn mail_is_sent_to_each_recipient_and_a_stored_draft_asks() {
    let raw = BASE64_URL_SAFE.encode("To: Ann@x.test\r\nBcc: bo@x.test\r\n\r\nhi");
    let cases = r#"POST M/messages/send {"raw":"RAW"} => disclose mail:to/ann@x.test mail:to/bo@x.test
        POST M/messages/send?uploadType=media {"raw":"RAW"} => unknown
        POST M/messages/send {"raw":"RAW","payload":{}} => unknown
        POST M/drafts {"message":{"raw":"RAW"}} => mutate mail:drafts
        POST M/drafts/send {"id":"r1","message":{"raw":"RAW"}} => disclose mail:to/ann@x.test mail:to/bo@x.test
        POST M/drafts/send {"id":"r1"} => irreversible mail:M/drafts/send"#;
    office(JSON, &cases.replace("RAW", &raw));
}

#[test]
fn labelling_can_be_granted_but_not_forwarding_deleting_or_a_batch() {
    office(
        JSON,
        r#"GET M/messages?q=a => allowed private-read mail:M/messages
        POST M/messages/1/modify {"addLabelIds":["STARRED"]} => mutate mail:labels
        POST M/messages/batchModify {"addLabelIds":["A","TRASH"]} => irreversible mail:M/messages/batchModify
        POST M/messages/1/modify {"add_label_ids":["TRASH"]} => unknown
        POST M/settings/filters {} => irreversible mail:M/settings/filters
        PUT M/settings/autoForwarding {} => irreversible mail:M/settings/autoForwarding
        POST M/settings/delegates {} => irreversible mail:M/settings/delegates
        GET M/messages/1?$httpMethod=DELETE => ambiguous-request
        POST gmail.googleapis.com/batch => irreversible mail:batch
        POST G/batch/drive/v3 => irreversible drive:batch/drive/v3
        POST G/batch/calendar/v3 => irreversible cal:batch/calendar/v3"#,
    );
}

#[test]
fn a_file_is_disclosed_to_its_folder_and_sharing_always_asks() {
    office(
        JSON,
        r#"GET G/drive/v3/files/f/export => allowed private-read drive:drive/v3/files/f/export
        POST G/drive/v3/files {"name":"a"} => mutate drive:my-drive
        POST G/drive/v3/files {"parents":["d"]} => disclose drive:folder/d
        POST G/drive/v3/files/f/copy {"parents":["d"]} => disclose drive:folder/d drive:file/f
        PATCH G/upload/drive/v3/files/f?uploadType=media => disclose drive:file/f
        POST G/upload/drive/v3/files?uploadType=multipart => unknown
        POST G/upload/drive/v3/files?uploadType=media&upload_id=theirs => unknown
        PATCH G/drive/v3/files/f {"name":"b"} => mutate drive:file/f
        PATCH G/drive/v3/files/f?addParents=d {} => irreversible drive:file/f
        PATCH G/drive/v3/files/f {"trashed":true} => irreversible drive:file/f
        POST G/drive/v3/files/f/permissions {"type":"anyone"} => irreversible drive:file/f"#,
    );
}

#[test]
fn an_event_is_disclosed_to_its_guests() {
    office(
        JSON,
        r#"POST G/calendar/v3/freeBusy {} => allowed private-read cal:calendar/v3/freeBusy
        POST C/primary/events {"summary":"a"} => mutate cal:calendar/primary
        POST C/primary/events {"attendees":[{"email":"Bo@x.test"}]} => disclose cal:calendar/primary cal:to/bo@x.test
        POST C/primary/events {"attendees":[{"email":"bo@x.test"},{"id":"1"}]} => unknown
        POST C/eve%40x.test/events {} => disclose cal:calendar/eve@x.test
        PATCH C/primary/events/e {"summary":"b"} => disclose cal:event/primary/e
        PATCH C/primary/events/e {"status":"cancelled"} => irreversible cal:C/primary/events/e
        POST C/primary/events/quickAdd?text=tea+eve@x.test => irreversible cal:C/primary/events/quickAdd
        POST C/primary/acl {} => irreversible cal:calendar/primary"#,
    );
}

#[test]
fn a_slack_call_is_classed_by_its_name_whatever_its_method() {
    office(
        FORM,
        "POST S/conversations.history channel=C1 => allowed private-read slack:api/conversations.history
        GET S/chat.postMessage?channel=C1&text=hi => disclose slack:channel/C1
        POST S/chat.postMessage?channel=C1 channel=C2 => unknown
        POST S/reactions.add channel=C1 => mutate slack:channel/C1
        POST S/files.completeUploadExternal files=x => mutate slack:uploads
        POST S/files.completeUploadExternal channels=C1,C2 => disclose slack:channel/C1 slack:channel/C2
        POST files.slack.com/upload/v1/abc => disclose slack:upload/v1/abc
        GET S/chat.delete?channel=C1 => irreversible slack:api/chat.delete
        GET S/conversations.inviteShared => irreversible slack:api/conversations.inviteShared
        GET S/files.sharedPublicURL => irreversible slack:api/files.sharedPublicURL
        GET S/admin.users.setOwner => irreversible slack:api/admin.users.setOwner
        GET S/some.newMethod => unknown
        POST S/apps.connections.open => mints-credential",
    );
}

#[test]
fn a_jira_edit_that_holds_a_comment_is_a_disclosure() {
    office(
        JSON,
        r#"POST J/search/jql {} => allowed private-read jira:rest/api/3/search/jql
        GET J/webhook => unknown
        POST j.test/rest/pat/latest/tokens => mints-credential
        POST J/issue {"fields":{"project":{"key":"OPS","id":"9"}}} => mutate jira:project/ops jira:project/9
        PUT J/issue/OPS-1 {"fields":{"labels":["a"]}} => mutate jira:issue/ops-1
        PUT J/issue/OPS-1 {"update":{"comment":[{}]}} => disclose jira:issue/ops-1
        POST J/issue/OPS-1/comment {} => disclose jira:issue/ops-1
        PUT J/issue/OPS-1 {"fields":{"security":null}} => irreversible jira:issue/ops-1
        POST J/issue/OPS-1/notify {} => irreversible jira:issue/ops-1
        PUT J/issue/archive {} => irreversible jira:rest/api/3/issue/archive
        DELETE J/issue/OPS-1 => irreversible jira:rest/api/3/issue/OPS-1"#,
    );
}
