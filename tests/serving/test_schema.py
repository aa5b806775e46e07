import hypothesis
import schemathesis
from schemathesis.specs.openapi.checks import ignored_auth, positive_data_acceptance

from tests.serving.servers import client_of


def test_generated_requests_get_the_answers_that_the_schema_promises(shop):
    schema = schemathesis.openapi.from_asgi("/openapi.json", client_of(shop, key="sesame").app)
    schema.config.checks.negative_data_rejection.expected_statuses.append("413")
    statuses = set()

    def check(case):
        response = case.call(headers={"Authorization": "Bearer sesame"})
        statuses.add(response.status_code)
        # No schema can say that `times` is as long as `items`.
        is_uneven = response.status_code == 422 and response.json()["field"] == "times"
        case.validate_response(response, excluded_checks=[ignored_auth, *[positive_data_acceptance] * is_uneven])

    settings = hypothesis.settings(
        max_examples=20, deadline=None, derandomize=True, suppress_health_check=list(hypothesis.HealthCheck)
    )
    for operation in (result.ok() for result in schema.get_all_operations()):
        modes = schemathesis.GenerationMode if operation.method == "post" else [schemathesis.GenerationMode.POSITIVE]
        cases = hypothesis.strategies.one_of([operation.as_strategy(mode) for mode in modes])
        settings(hypothesis.given(cases)(check))()
    assert {200, 422} <= statuses
