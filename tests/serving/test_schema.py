import hypothesis
import schemathesis
from schemathesis.specs.openapi.checks import ignored_auth

from tests.serving.servers import client_of


def test_generated_requests_get_the_answers_that_the_schema_promises(shop):
    app = client_of(shop, key="sesame").app
    schema = schemathesis.openapi.from_asgi("/openapi.json", app)
    schema.config.checks.negative_data_rejection.expected_statuses.append("413")
    statuses = set()
    for operation in (result.ok() for result in schema.get_all_operations()):
        modes = schemathesis.GenerationMode if operation.method == "post" else [schemathesis.GenerationMode.POSITIVE]

        @hypothesis.given(hypothesis.strategies.one_of([operation.as_strategy(mode) for mode in modes]))
        @hypothesis.settings(
            max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(hypothesis.HealthCheck)
        )
        def check(case):
            response = case.call_and_validate(
                headers={"Authorization": "Bearer sesame"}, excluded_checks=[ignored_auth]
            )
            statuses.add(response.status_code)

        check()
    assert {200, 422} <= statuses
