SwaggerUIBundle({ url: "openapi.json", dom_id: "#interface", validatorUrl: null, tryItOutEnabled: true });
