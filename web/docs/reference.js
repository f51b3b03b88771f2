// Swagger UI takes any media type with "json" in its name for JSON, and would send an example of NDJSON as one quoted string.
function keepTextExamples({ fn: { getSampleSchema } }) {
  const sample = (schema, mediaType, config, example) => (typeof example === "string" ? example : getSampleSchema(schema, mediaType, config, example));
  return { fn: { getSampleSchema: sample } };
}

SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#reference",
  plugins: [keepTextExamples],
  deepLinking: true,
  tryItOutEnabled: true,
  // The default sends the document's address to a validator on the internet.
  validatorUrl: null,
});
