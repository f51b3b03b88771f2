SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#reference",
  deepLinking: true,
  tryItOutEnabled: true,
  // The default sends the document's address to a validator on the internet.
  validatorUrl: null,
});
