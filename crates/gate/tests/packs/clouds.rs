//! The packs for AWS, Cloudflare, Kubernetes and Stripe.

use esclusa_gate::{AWS_PLACEHOLDER_START, Policy};
use esclusa_protocol::Action;

use crate::support::{FORM, JSON, check, judge, request, said};

fn policy() -> Policy {
    Policy::parse(
        "[service.aws]\npack = 'aws'\n[service.cf]\npack = 'cloudflare'
        [service.pay]\npack = 'stripe'\n[service.k]\npack = 'kubernetes'\nhosts = ['k.test']",
    )
    .unwrap()
}

fn signed(service: &str, header: &str) -> String {
    let scope = format!("{AWS_PLACEHOLDER_START}A/20270101/us-east-1/{service}/aws4_request");
    format!("authorization: AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host\n{header}")
}

/// Each line of `cases` is `METHOD PATH => what is said`; of `irreversible`, only the class counts.
#[track_caller]
fn in_both_styles(header: &str, cases: &str) {
    let buckets = [
        "shed.s3.amazonaws.com",
        "shed.s3.eu-west-1.amazonaws.com",
        "shed.s3-eu-west-1.amazonaws.com",
        "s3.amazonaws.com/shed",
        "s3.dualstack.eu-west-1.amazonaws.com/shed",
    ];
    let policy = policy();
    for (case, bucket) in cases.lines().flat_map(|case| buckets.map(|it| (case.trim(), it))) {
        let (sent, wanted) = case.split_once(" => ").unwrap();
        let line = sent.replace(" /", &format!(" {bucket}/"));
        let got = said(&judge(&policy, &request(&line, &signed("s3", header), "")));
        let got = if got.starts_with("irreversible") { "irreversible" } else { &got };
        assert_eq!(got, wanted, "{line}");
    }
}

#[test]
fn reading_a_bucket_and_writing_to_it_are_granted_apart() {
    in_both_styles(
        "",
        "GET /?list-type=2 => disclose aws:s3-read/shed
        HEAD /a/b => disclose aws:s3-read/shed
        PUT /a/b => disclose aws:s3/shed
        POST /a?uploads => disclose aws:s3/shed
        PUT /a?partNumber=1&uploadId=u => disclose aws:s3/shed
        POST /a?uploadId=u => disclose aws:s3/shed
        DELETE /a?uploadId=u => disclose aws:s3/shed
        GET /?session => mints-credential",
    );
    check(
        &policy(),
        &signed("s3", ""),
        "GET s3.amazonaws.com/ => allowed private-read aws:/
        PUT shed.s3.s3-eu-west-1.amazonaws.com/a => disclose aws:s3/shed.s3
        PUT s3.amazonaws.com/shed/../other/a => ambiguous-request
        GET a.execute-api.eu-west-1.amazonaws.com/a => unknown",
    );
}

#[test]
fn what_deletes_copies_or_opens_up_is_no_upload() {
    in_both_styles(
        "",
        "DELETE /a => irreversible
        DELETE /a?uploadId= => irreversible
        POST /?delete => irreversible
        PUT / => irreversible
        PUT /?policy => irreversible
        PUT /a?acl => irreversible
        PUT /a?lifecycle => irreversible
        PUT /a?x-amz-acl=public-read => irreversible",
    );
    for header in ["x-amz-acl: public-read", "x-amz-copy-source: b/c", "x-amz-grant-read: id=1"] {
        in_both_styles(header, "PUT /a => irreversible\nPOST /a?uploads => irreversible");
    }
    in_both_styles("x-amz-acl: private", "PUT /a => disclose aws:s3/shed");
}

#[test]
fn iam_is_read_freely_and_changed_only_on_a_yes() {
    check(
        &policy(),
        &signed("iam", FORM),
        "POST iam.amazonaws.com/ Action=GetRolePolicy => allowed private-read aws:iam:GetRolePolicy
        GET iam.amazonaws.com/?Action=AttachUserPolicy => irreversible aws:iam:AttachUserPolicy
        POST iam.amazonaws.com/ Action=CreateAccessKey => mints-credential",
    );
}

#[test]
fn cloudflare_routes_have_their_classes() {
    let cases = "GET /zones/z/dns_records => allowed private-read cf:client/v4/zones/z/dns_records
        GET /accounts/a/challenges/widgets/w => unknown
        GET /zones/z/logpush/jobs => unknown
        GET /accounts/a/cfd_tunnel/t/token => mints-credential
        POST /user/tokens => mints-credential
        POST /zones/z/purge_cache => mutate cf:cache/z
        PUT /accounts/a/storage/kv/namespaces/n/values/k => disclose cf:kv/n
        POST /zones/z/dns_records/batch => irreversible cf:dns/z
        POST /accounts/a/d1/database/d/query => irreversible cf:d1/d
        PUT /accounts/a/workers/scripts/s => irreversible cf:client/v4/accounts/a/workers/scripts/s";
    check(&policy(), JSON, &cases.replace(" /", " api.cloudflare.com/client/v4/"));
}

#[test]
fn kubernetes_secrets_and_exec_are_no_reads() {
    let cases = "GET N/pods/p/log => allowed private-read k:N/pods/p/log
        GET k.test/apis/apps/v1/deployments => allowed private-read k:apis/apps/v1/deployments
        GET N/secrets/s => unknown
        GET k.test/api/v1/secrets => unknown
        GET k.test/api/v1/watch/namespaces/dev/secrets => unknown
        GET k.test/apis/vm.test/v1/namespaces/dev/machines/m/console => unknown
        GET N/pods/p/exec?command=sh => irreversible k:dev/pods/p
        GET k.test/api/v1/nodes/n/proxy => irreversible k:api/v1/nodes/n/proxy
        POST N/serviceaccounts/a/token => mints-credential
        PATCH N/configmaps/c => mutate k:dev/configmaps/c
        PUT k.test/api/v1/namespaces/kube-system/configmaps/c => irreversible k:api/v1/namespaces/kube-system/configmaps/c
        PATCH k.test/apis/apps/v1/namespaces/dev/deployments/d/scale => mutate k:dev/deployments/d/scale
        POST N/pods => irreversible k:N/pods";
    let cases = cases.replace(" N/", " k.test/N/").replace("N/", "api/v1/namespaces/dev/");
    check(&policy(), JSON, &cases);
    check(&policy(), "impersonate-user: root", "GET k.test/api => foreign-credential");

    let mut exec = request("GET k.test/api/v1/namespaces/dev/pods/p/exec", "", "");
    let Action::Http(opening) = &mut exec else { panic!() };
    opening.websocket = true;
    assert_eq!(said(&judge(&policy(), &exec)), "irreversible k:dev/pods/p");
}

#[test]
fn whatever_moves_money_asks_each_time() {
    let cases = "GET /charges => allowed private-read pay:v1/charges
        GET /issuing/cards/c?expand[]=number => unknown
        GET /issuing/cards/c expand[0]=cvc => unknown
        GET /apps/secrets/find => unknown
        POST /ephemeral_keys => mints-credential
        POST /customers name=Ann => mutate pay:customers
        POST /customers/c metadata[a]=b => mutate pay:customer/c
        POST /customers/c balance=-900 => irreversible pay:v1/customers/c
        POST /customers/c email=eve@x.test => irreversible pay:v1/customers/c
        POST /refunds charge=c => irreversible pay:v1/refunds
        POST /coupons percent_off=100 => irreversible pay:v1/coupons";
    check(&policy(), FORM, &cases.replace(" /", " api.stripe.com/v1/"));
    check(
        &policy(),
        "stripe-account: acct_1",
        "POST api.stripe.com/v1/products => mutate pay:catalog pay:account/acct_1",
    );
}
