from pathlib import Path

import pytest
from click.testing import CliRunner

from sealane.api.provider import HelmReleaseSettings, KubeClientSettings, Provider
from sealane.base.errors import TerminalError
from sealane.cli.commands.setup.operator import operator, settings_from
from sealane.clusters.options import ProviderOptions, resolve

SWITCHES = [
    ("enableServerSideApply", "ENABLE_SERVER_SIDE_APPLY", "server_side_apply"),
    ("enablePatchForce", "ENABLE_PATCH_FORCE", "patch_force"),
    ("upsertExistingObjects", "UPSERT_EXISTING_OBJECTS", "upsert_existing_objects"),
    ("enableConfigMapMutable", "ENABLE_CONFIGMAP_MUTABLE", "config_map_mutable"),
    ("enableSecretMutable", "ENABLE_SECRET_MUTABLE", "secret_mutable"),
    ("deleteUnreachable", "DELETE_UNREACHABLE", "delete_unreachable"),
    ("skipUpdateUnreachable", "SKIP_UPDATE_UNREACHABLE", "skip_update_unreachable"),
    (
        "suppressDeprecationWarnings",
        "SUPPRESS_DEPRECATION_WARNINGS",
        "suppress_deprecation_warnings",
    ),
    ("suppressHelmHookWarnings", "SUPPRESS_HELM_HOOK_WARNINGS", "suppress_helm_hook_warnings"),
]


def options(*providers, trust=True, **variables):
    env = {f"PULUMI_K8S_{name}": value for name, value in variables.items()}
    return resolve(*map(Provider.model_validate, providers), env=env, trust_authors=trust)


def test_nothing_set_gives_the_defaults():
    assert options({}, {}) == ProviderOptions()


@pytest.mark.parametrize(("field", "variable", "name"), SWITCHES)
def test_the_deployable_beats_the_cluster_which_beats_the_variable(field, variable, name):
    def value(own, clusters, text):
        return getattr(options({field: own}, {field: clusters}, **{variable: text}), name)

    assert [value(None, None, text) for text in ("true", "false", "True")] == [True, False, False]
    assert (value(None, False, "true"), value(None, True, "false")) == (False, True)
    assert (value(False, True, "true"), value(True, False, "false")) == (False, True)


def test_nested_settings_are_merged_field_by_field():
    found = options(
        {"kubeClientSettings": {"qps": 5}, "helmReleaseSettings": {"driver": "configmap"}},
        {"kubeClientSettings": {"qps": 9, "burst": 7}},
        trust=False,
        CLIENT_TIMEOUT="3",
        HELM_DRIVER="memory",
        HELM_REPOSITORY_CACHE="/cache",
    )
    assert (found.qps, found.burst, found.timeout) == (5, 7, 3)
    assert (found.helm.driver, found.helm.repository_cache) == ("configmap", "/cache")


def test_half_a_rate_limit_gets_the_other_half_and_zero_turns_it_off():
    assert (options(CLIENT_BURST="9").qps, options(CLIENT_QPS="0.5").burst) == (50, 120)
    assert options({"kubeClientSettings": {"qps": 0, "burst": 9}}, CLIENT_QPS="4").qps == 0


@pytest.mark.parametrize(
    "pair", ["CLIENT_QPS=fast", "CLIENT_QPS=nan", "CLIENT_BURST=1.5", "HELM_DRIVER=disk"]
)
def test_an_unreadable_variable_is_named(pair):
    name, value = pair.split("=")
    with pytest.raises(TerminalError, match=f"PULUMI_K8S_{name} must be"):
        options(**{name: value})


@pytest.mark.parametrize(
    ("provider", "saying"),
    [
        ({"renderYamlToDirectory": "out", "context": "a"}, "cannot go with provider.context"),
        ({"renderYamlToDirectory": "out", "cluster": "a"}, "cannot go with provider.cluster"),
        ({"renderYamlToDirectory": "out", "kubeconfig": "a"}, "cannot go with provider.kubeconfig"),
        ({"alwaysRender": True}, "needs provider.renderYamlToDirectory"),
        ({"upsertExistingObjects": True, "enableServerSideApply": False}, "needs provider.enable"),
        ({"namespace": "Not/One"}, "provider.namespace"),
    ],
)
def test_contradictions_are_refused(provider, saying):
    with pytest.raises(TerminalError, match=saying):
        options(provider)


@pytest.mark.parametrize(
    "provider",
    [
        {"renderYamlToDirectory": "out"},
        {"kubeconfig": "some/file"},
        {"helmReleaseSettings": {"pluginsPath": "plugins"}},
        {"helmReleaseSettings": {"registryConfigPath": "logins"}},
    ],
)
def test_the_operators_disk_needs_trust(provider):
    assert options(provider) != ProviderOptions()
    with pytest.raises(TerminalError, match=f"provider.{next(iter(provider))}.*--trust-authors"):
        options({}, provider, trust=False)


def test_flags_name_the_hub_and_grant_accounts():
    flags = ["--hub-name=eu", "--allow-gcp-account=team=self"]
    params = operator.make_context("operator", flags).params
    for name in ("kubeconfig", "context", "kube_api_timeout", "log_level", "log_encoding"):
        del params[name]
    settings = settings_from(params, in_pod=False)
    assert (settings.hub_name, settings.gcp_accounts.rules) == ("eu", (("team", "self"),))
    assert "letters and digits" in CliRunner().invoke(operator, ["--hub-name=a/b"]).output


def test_the_page_has_every_option():
    page = (Path(__file__).parents[2] / "docs/kinds/cluster.md").read_text()
    models = (Provider, KubeClientSettings, HelmReleaseSettings)
    names = [field.alias for model in models for field in model.model_fields.values()]
    assert [name for name in (*names, *(each[1] for each in SWITCHES)) if name not in page] == []
